package link

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/shipping"
)

// dialTimeout bounds one try over all the servers.
const dialTimeout = 5 * time.Second

// Route is how a worker may reach the leader.
type Route struct {
	// Dialer and AddressBook are nil on a node that opens no port.
	Dialer      *rpc.Dialer
	AddressBook *rpc.AddressBook
	// Local is the worker's own server, if it has one, and Self that server's address and host. The link to it needs
	// no network.
	Local      *Acceptor
	Self, Host string
}

// Dialer is the workers' side of the link. It implements [actors.Link].
type Dialer struct {
	system *actor.ActorSystem
	route  Route
	spool  *shipping.Spool
	packer rpc.Packer
	life   context.Context
	end    context.CancelFunc
	dials  sync.WaitGroup

	mu sync.Mutex
	// last closes when the latest connection has ended. The spool serves one connection at a time.
	last chan struct{}
}

// NewDialer makes a link that also carries the spool's output, if there is a spool.
func NewDialer(system *actor.ActorSystem, route Route, spool *shipping.Spool) *Dialer {
	d := &Dialer{system: system, route: route, spool: spool, last: make(chan struct{})}
	d.life, d.end = context.WithCancel(context.Background())
	close(d.last)
	return d
}

// Dial implements [actors.Link].
func (d *Dialer) Dial(worker *actor.PID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return
	}
	previous, ended := d.last, make(chan struct{})
	d.last = ended
	d.dials.Go(func() {
		defer close(ended)
		<-previous
		d.system.Root.Send(worker, d.serve(worker))
	})
}

// Close gives a queued goodbye time to be sent, and returns once all the link's goroutines have ended.
func (d *Dialer) Close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.dials.Wait()
}

func (d *Dialer) serve(worker *actor.PID) *actors.LinkDown {
	c, err := d.connect()
	if err != nil {
		return &actors.LinkDown{Err: err}
	}
	c.stream = addressed{c.stream, c.host}
	end := newWorkerEnd(d.system, c, worker, d.spool, &d.packer)
	return &actors.LinkDown{Peer: end.pid, Err: end.run(d.life)}
}

func (d *Dialer) connect() (*connection, error) {
	ctx, cancel := context.WithTimeout(d.life, dialTimeout)
	defer cancel()
	if d.route.AddressBook == nil {
		return d.try(ctx, d.route.Self, func(string) {})
	}
	return rpc.Race(ctx, d.route.AddressBook, d.try)
}

func (d *Dialer) try(ctx context.Context, address string, suggest func(string)) (c *connection, err error) {
	route := d.route
	if route.Local == nil || address != route.Self {
		if c, err = overNetwork(ctx, route.Dialer, route.AddressBook, address); err != nil {
			return nil, err
		}
	} else {
		c = inProcess(route.Local, route.Host)
		if route.AddressBook != nil {
			c.learn = func(roster *protocol.Roster) string { return route.AddressBook.Learn(address, roster) }
		}
	}
	return c, c.await(ctx, address, suggest)
}

// addressed fills in the address of a worker that was given none, which only the link can know.
type addressed struct {
	stream[protocol.Downlink, protocol.Uplink]
	host string
}

func (a addressed) Send(uplink *protocol.Uplink) error {
	for i, frame := range uplink.GetFrames() {
		if info := frame.GetHello().GetInfo(); info != nil && info.GetAddress() == "" {
			uplink.Frames[i] = proto.CloneOf(frame)
			uplink.Frames[i].GetHello().Info.Address = a.host
		}
	}
	return a.stream.Send(uplink)
}
