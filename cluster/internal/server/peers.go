package server

import (
	"context"
	"iter"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/state"
)

// peerTimeout bounds each step of dialling another server, and the answer to a probe. After a dial times out, that
// server is not dialled again for the same length of time, so that a frozen one does not make every call wait.
const peerTimeout = 2 * time.Second

// peers keeps connections to the other servers that this one calls.
type peers struct {
	dialer *rpc.Dialer
	life   context.Context
	end    context.CancelFunc

	mu    sync.Mutex
	dials map[line]*dial
}

// line identifies a connection. Probes have one of their own, because behind a large call they would wait past their
// timeout. So have the copies of files, behind which forwarded requests would wait.
type line struct {
	address        string
	probes, copies bool
}

// dial is one attempt to connect. Its other fields are set before done closes.
type dial struct {
	done    chan struct{}
	conn    *rpc.Conn
	err     error
	retryAt time.Time
}

func newPeers(dialer *rpc.Dialer) *peers {
	p := &peers{dialer: dialer, dials: map[line]*dial{}}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// call makes one try, with the errors of [rpc.Conn.Do].
func (p *peers) call(ctx context.Context, address string, request proto.Message, receive func(proto.Message) error) error {
	_, isProbe := request.(*protocol.ProbeRequest)
	_, isCopy := request.(replicas.Request)
	d := p.dial(line{address, isProbe, isCopy})
	if d == nil {
		return rpc.Silent(address)
	}
	select {
	case <-d.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.err != nil {
		return d.err
	}
	if isProbe {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, peerTimeout)
		defer cancel()
	}
	return d.conn.Do(ctx, request, receive)
}

// dial gives nil after close.
func (p *peers) dial(to line) *dial {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil
	}
	if d := p.dials[to]; d != nil && !d.spent() {
		return d
	}
	d := &dial{done: make(chan struct{})}
	p.dials[to] = d
	go func() {
		defer close(d.done)
		ctx, cancel := rpc.WhileMoving(p.life, peerTimeout)
		defer cancel()
		d.conn, d.err = p.dialer.Dial(ctx, to.address)
		if ctx.Err() != nil {
			d.retryAt = time.Now().Add(peerTimeout)
		}
	}()
	return d
}

func (d *dial) spent() bool {
	select {
	case <-d.done:
	default:
		return false
	}
	if d.err != nil {
		return time.Now().After(d.retryAt)
	}
	return d.conn.Broken()
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
	for _, d := range p.dials {
		<-d.done
		if d.conn != nil {
			d.conn.Close()
		}
	}
}

// probeOthers asks all the other servers at once. It yields each with its roster as it answers, or with nil.
func (s *Server) probeOthers(ctx context.Context) iter.Seq2[state.Server, *protocol.Roster] {
	type answer struct {
		server state.Server
		roster *protocol.Roster
	}
	return func(yield func(state.Server, *protocol.Roster) bool) {
		var probes sync.WaitGroup
		defer probes.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		others := s.others()
		answers := make(chan answer, len(others))
		for _, server := range others {
			probes.Go(func() {
				a := answer{server: server}
				_ = s.peers.call(ctx, server.Address, &protocol.ProbeRequest{}, func(roster proto.Message) error {
					a.roster = roster.(*protocol.Roster)
					s.ring.Learn(a.roster.GetRotations())
					return nil
				})
				answers <- a
			})
		}
		for range others {
			if a := <-answers; !yield(a.server, a.roster) {
				return
			}
		}
	}
}
