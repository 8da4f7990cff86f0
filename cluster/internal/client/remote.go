package client

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/batching"
	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/rpc"
)

// These bound each step of a dial, not the whole dial, which takes three round trips.
const (
	shortestDial = time.Second
	longestDial  = 5 * time.Second
)

// Remote calls a cluster through any one of its servers, and moves to another when that one fails it.
type Remote struct {
	dialer      *rpc.Dialer
	book        *rpc.AddressBook
	retrier     Retrier
	dialTimeout time.Duration
	end         context.CancelCauseFunc
	background  sync.WaitGroup

	mu      sync.Mutex
	current *lease // nil when the next call must dial
}

// lease is a connection that calls share. It lasts from the start of the dial until the last call is done with it.
type lease struct {
	ready   chan struct{}
	session *session // session and err are set before ready closes.
	err     error
	users   int
}

// NewRemote makes a client that dials when it is first used.
func NewRemote(dialer *rpc.Dialer, book *rpc.AddressBook, patience time.Duration, logger hclog.Logger) *Remote {
	life, end := context.WithCancelCause(context.Background())
	r := &Remote{dialer: dialer, book: book, retrier: Retrier{life, patience, logger}, dialTimeout: longestDial, end: end}
	if patience > 0 {
		r.dialTimeout = min(max(patience/2, shortestDial), longestDial)
	}
	return r
}

// Connect returns once some server has accepted the token.
func (r *Remote) Connect(ctx context.Context) error {
	return r.retrier.Until(ctx, func(ctx context.Context) error {
		return r.with(ctx, func(*session) error { return nil })
	})
}

// Do implements [messages.Client].
func (r *Remote) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	return r.retrier.Do(ctx, request, receive, func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
		return r.with(ctx, func(s *session) error { return s.batcher.Try(ctx, request, send) })
	})
}

// Close fails the calls in progress with [ErrClosed].
func (r *Remote) Close() {
	r.mu.Lock()
	r.end(ErrClosed)
	r.mu.Unlock()
	r.background.Wait()
}

func (r *Remote) with(ctx context.Context, call func(*session) error) (err error) {
	l, err := r.acquire()
	if err != nil {
		return err
	}
	defer func() { r.release(l, Transient(err) && !inflight.IsBusy(err)) }()
	select {
	case <-l.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.err != nil {
		return l.err
	}
	return call(l.session)
}

func (r *Remote) acquire() (*lease, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.retrier.Life.Err() != nil {
		return nil, ErrClosed
	}
	if r.current == nil {
		l := &lease{ready: make(chan struct{})}
		r.current = l
		r.background.Go(func() { r.keep(l) })
	}
	r.current.users++
	return r.current, nil
}

// release ends one call's use of a lease. If the call failed, the connection is retired: new calls dial again, and it
// closes when its remaining calls have ended.
func (r *Remote) release(l *lease, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.users--
	if failed && r.current == l {
		r.retire(l)
	}
	if r.current != l && l.users == 0 && l.session != nil {
		l.session.conn.Close()
	}
}

// retire is called with mu held.
func (r *Remote) retire(l *lease) {
	r.current = nil
	if l.session != nil {
		r.book.Demote(l.session.conn.Address())
	}
}

// keep dials, and then holds the connection for as long as it lasts.
func (r *Remote) keep(l *lease) {
	ctx, cancel := rpc.WhileMoving(r.retrier.Life, r.dialTimeout)
	session, err := rpc.Race(ctx, r.book, r.greet)
	cancel()

	r.mu.Lock()
	l.session, l.err = session, err
	if err != nil && r.current == l {
		r.retire(l)
	}
	r.mu.Unlock()
	close(l.ready)
	if err != nil {
		return
	}

	select {
	case <-session.ended:
	case <-r.retrier.Life.Done():
	}
	r.mu.Lock()
	if r.current == l {
		r.retire(l)
	}
	if l.users == 0 || r.retrier.Life.Err() != nil {
		session.conn.Close()
	}
	r.mu.Unlock()
	<-session.ended
}

// session is a connection that follows the cluster's roster, so that the address book stays current.
type session struct {
	conn    *rpc.Conn
	batcher *batching.Batcher
	ended   chan struct{}
	err     error // set before ended closes
}

func (s *session) Close() {
	s.conn.Close()
	<-s.ended
}

// greet succeeds once the server has sent a roster, which shows that it is alive and accepts the token.
func (r *Remote) greet(ctx context.Context, address string, _ func(string)) (*session, error) {
	conn, err := r.dialer.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, batcher: batching.New(conn.Do), ended: make(chan struct{})}
	greeted := make(chan struct{})
	greet := sync.OnceFunc(func() { close(greeted) })
	go func() {
		defer close(s.ended)
		s.err = conn.Do(context.Background(), &protocol.FollowRequest{}, func(roster proto.Message) error {
			r.book.Learn(address, roster.(*protocol.Roster))
			greet()
			return nil
		})
	}()
	select {
	case <-greeted:
		return s, nil
	case <-s.ended:
		err = s.err
	case <-ctx.Done():
	}
	s.Close()
	if err == nil {
		err = rpc.Silent(address)
	}
	return nil, err
}
