package testkit

import (
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// dialTimeout is how long a dial to a server that does not answer takes to fail.
const dialTimeout = time.Second

// Network is what goes wrong with frames between workers and the leader. As on a real connection,
// the frames that arrive are in order.
type Network struct {
	// Drop and Repeat are the chances, from 0 to 1, that a frame is lost or comes twice.
	Drop, Repeat float64
	// Delay is the longest that a frame is held up.
	Delay time.Duration
}

// dialer is the link of one worker process.
type dialer struct {
	worker *Worker
	node   *node
}

func (d dialer) Dial(pid *actor.PID) {
	w, p := d.worker, d.worker.pool
	fail := func(after time.Duration, cause string) {
		p.sim.clock.after(after, false, func() { p.sim.Send(pid, &actors.LinkDown{Err: errors.New(cause)}) })
	}
	switch l := p.leader; {
	case w.cutOff || l != nil && l.node.paused:
		fail(dialTimeout, "the dial timed out")
	case l == nil:
		fail(p.sim.jitter(p.latency), "no server leads")
	default:
		near, far := &end{worker: w, node: d.node, owner: pid}, &end{worker: w, node: l.node, owner: l.pid}
		near.other, far.other = far, near
		near.pid, far.pid = d.node.register(near), l.node.register(far)
		w.ends, l.ends = append(openEnds(w.ends), near), appendPruned(l.ends, far)
		p.sim.Send(pid, &actors.LinkUp{Peer: near.pid})
	}
}

// end is one end of a connection.
type end struct {
	worker *Worker
	node   *node
	// pid is the end's own PID, and owner is the actor that receives its frames.
	pid, owner *actor.PID
	other      *end
	closed     bool
	// inFlight counts the frames sent from here that have yet to arrive, and free is when the last of them does.
	inFlight int
	free     time.Duration
}

func openEnds(ends []*end) (open []*end) {
	for _, e := range ends {
		if !e.closed {
			open = append(open, e)
		}
	}
	return open
}

func appendPruned(ends []*end, e *end) []*end {
	if len(ends) == cap(ends) {
		ends = openEnds(ends)
	}
	return append(ends, e)
}

func (e *end) SendUserMessage(_ *actor.PID, message any) {
	switch message := actor.UnwrapEnvelopeMessage(message).(type) {
	case *actor.PoisonPill:
		e.Stop(nil)
	case *wire.WorkerFrame:
		e.send(message, message.GetBody() != nil && proto.Size(message) <= messages.MaxWorkerFrame)
	case *wire.LeaderFrame:
		e.send(message, message.GetBody() != nil && proto.Size(message) <= messages.MaxLeaderFrame)
	}
}

// send sends a frame to the other end. An invalid frame closes the connection, as on the real link.
func (e *end) send(frame proto.Message, valid bool) {
	p := e.worker.pool
	if e.closed {
		return
	}
	if !valid {
		p.sim.Logf("the link of %s closes at a frame that is too large, or of no known kind", e.worker.Name())
		e.Stop(nil)
		return
	}
	if frame, fromLeader := frame.(*wire.LeaderFrame); fromLeader {
		p.promises.sent(e.worker, frame)
	}
	p.promises.checkRunsAgreed(e.worker, frame)
	p.promises.checkMailAlone(frame)
	if e.worker.cutOff || p.sim.chance(p.network.Drop) {
		return
	}
	if e.node == e.worker.node {
		p.promises.checkGivenUp(e.worker)
		e.worker.lastSent = p.sim.Elapsed()
	}
	deliver := func() {
		if to := e.other; !to.closed && !e.worker.cutOff {
			p.sim.Send(to.owner, &actors.Received{Peer: to.pid, Frame: frame})
		}
	}
	e.transmit(deliver)
	if p.sim.chance(p.network.Repeat) {
		e.transmit(deliver)
	}
}

func (e *end) transmit(arrive func()) {
	p := e.worker.pool
	delay := p.sim.jitter(p.latency)
	if p.network.Delay > 0 && p.sim.chance(0.1) {
		delay += time.Duration(p.sim.random.Int64N(int64(p.network.Delay)))
	}
	if delay == 0 && e.inFlight == 0 {
		arrive()
		return
	}
	e.free = max(e.free, p.sim.Elapsed()+delay)
	if e.free-p.sim.Elapsed() > 2*p.latency {
		e.worker.disturb(e.free)
	}
	e.inFlight++
	p.sim.clock.after(e.free-p.sim.Elapsed(), false, func() {
		e.inFlight--
		arrive()
	})
}

func (e *end) SendSystemMessage(*actor.PID, any) {}

// Stop closes the connection. The other end hears of it after the frames that are on their way,
// unless the network is down.
func (e *end) Stop(*actor.PID) {
	if !e.closed {
		e.close()
		e.transmit(func() {
			if !e.worker.cutOff {
				e.other.close()
			}
		})
	}
}

func (e *end) close() {
	if !e.closed {
		e.closed = true
		e.node.unregister(e.pid)
		e.worker.pool.sim.Send(e.owner, &actors.LinkDown{Peer: e.pid})
	}
}
