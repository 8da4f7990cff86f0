package server

import (
	"context"
	"iter"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/state"
)

// peerTimeout bounds dialling another server, and a probe of it. One that let it pass is not dialled for as long again,
// so that a frozen server does not cost every call the wait.
const peerTimeout = 2 * time.Second

// peers keeps one connection to each of the other servers that this one calls.
type peers struct {
	dialer *rpc.Dialer
	life   context.Context
	end    context.CancelFunc

	mu    sync.Mutex
	dials map[string]*dial
}

// dial's other fields are set before done closes.
type dial struct {
	done    chan struct{}
	conn    *rpc.Conn
	err     error
	retryAt time.Time
}

func newPeers(dialer *rpc.Dialer) *peers {
	p := &peers{dialer: dialer, dials: map[string]*dial{}}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// call makes one try, with the errors of [rpc.Conn.Do].
func (p *peers) call(ctx context.Context, address string, request proto.Message, receive func(proto.Message) error) error {
	d := p.dial(address)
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
	return d.conn.Do(ctx, request, receive)
}

// dial gives nil after close.
func (p *peers) dial(address string) *dial {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil
	}
	if d := p.dials[address]; d != nil && !d.spent() {
		return d
	}
	d := &dial{done: make(chan struct{})}
	p.dials[address] = d
	go func() {
		defer close(d.done)
		ctx, cancel := context.WithTimeout(p.life, peerTimeout)
		defer cancel()
		if d.conn, d.err = p.dialer.Dial(ctx, address); ctx.Err() != nil {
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
		if <-d.done; d.conn != nil {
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
		ctx, cancel := context.WithTimeout(ctx, peerTimeout)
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
