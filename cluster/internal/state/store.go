package state

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/state/replication"
)

const (
	// privateAddress is the address of a server that has never had a port.
	privateAddress = "private"
	// closeGrace is how long Close waits for raft to answer what it has been given.
	closeGrace = 3 * time.Second
)

// Store is one server's copy of the state.
type Store struct {
	*files
	cfg       Config
	entries   *logStore
	transport *replication.Transport
	raft      *raft.Raft
	// started closes once raft is set, which is after its goroutines have begun.
	started chan struct{}
	lags    lags

	commits      commitQueue
	terms        chan Term
	changes      broadcast
	moving       broadcast
	wantSnapshot chan struct{}
	restored     chan struct{}
	lost         chan error

	// callsMu makes sure that nothing is added to calls after closing has been closed.
	callsMu sync.Mutex
	calls   sync.WaitGroup
	// closing is closed when no more may be asked of raft, stopping when raft has been told to shut down, and stopped
	// when it answers no more.
	closing, stopping, stopped chan struct{}
	background                 sync.WaitGroup
	closeOnce                  func() error
}

var _ actors.Store = (*Store)(nil)

// Open locks the directory and starts the server. It does not wait for a leader: see [Store.Terms].
// A lone server's views are complete at once; another's catch up as it hears from the leader.
func Open(cfg Config) (*Store, error) {
	cfg = cfg.withDefaults()
	dir, err := openDirectory(cfg.Dir)
	if err != nil {
		return nil, withWayOut(cfg.Dir, err)
	}
	f, err := openFiles(dir, cfg, false)
	if err != nil {
		return nil, withWayOut(cfg.Dir, err)
	}
	s := &Store{
		files:        f,
		cfg:          cfg,
		started:      make(chan struct{}),
		commits:      commitQueue{ready: make(chan struct{}, 1)},
		terms:        make(chan Term),
		wantSnapshot: make(chan struct{}, 1),
		restored:     make(chan struct{}, 1),
		lost:         make(chan error, 1),
		closing:      make(chan struct{}),
		stopping:     make(chan struct{}),
		stopped:      make(chan struct{}),
	}
	s.closeOnce = sync.OnceValue(s.shutDown)
	s.entries = &logStore{Log: f.log, store: s}
	carrier := cfg.Transport
	if s.private() {
		_, carrier = raft.NewInmemTransport(privateAddress)
	}
	s.transport = replication.NewTransport(carrier, local{s}, cfg.ElectionTimeout)
	if err := s.start(); err != nil {
		return nil, errors.Join(withWayOut(cfg.Dir, err), s.transport.Close(), f.close())
	}
	return s, nil
}

func (s *Store) private() bool { return s.cfg.Transport == nil }

func (s *Store) start() (err error) {
	servers := s.serversAtOpen
	if _, last := s.log.Bounds(); last == 0 && (s.private() || s.cfg.Bootstrap) {
		servers = []raft.Server{{ID: raft.ServerID(s.ID()), Address: s.transport.LocalAddr()}}
		if err := s.bootstrap(servers); err != nil {
			return err
		}
	}
	lone := len(servers) == 1 && string(servers[0].ID) == s.ID()
	if s.private() && !lone {
		return fmt.Errorf("%s %w; start it with `muster node`, or use another directory", s.cfg.Dir, ErrClustered)
	}
	if lone {
		// No other server can overwrite a lone voter's log, so all of it is safe to apply now.
		if err := s.replayAll(); err != nil {
			return err
		}
	}

	s.snapshots.spoiled = s.requestSnapshot
	fsm := &machine{store: s, seen: s.snapshots.latest().Index}
	s.raft, err = raft.NewRaft(s.cfg.raft(s.ID()), fsm, s.entries, s.log.Votes(), s.snapshots, s.transport)
	if err != nil {
		return err
	}
	close(s.started)
	s.raft.RegisterObserver(raft.NewObserver(nil, false, s.observe))
	if lone {
		if err := electNow(s.raft); err != nil {
			return errors.Join(err, s.raft.Shutdown().Error())
		}
	}
	submitted := make(chan submission, maxInFlight)
	s.background.Go(func() { s.submitCommits(submitted) })
	s.background.Go(func() { s.completeCommits(submitted) })
	s.background.Go(s.followLeadership)
	s.background.Go(s.takeSnapshots)
	s.background.Go(s.announceRestores)
	s.background.Go(s.watchDisk)
	if !s.private() {
		s.background.Go(s.watchPeers)
		s.background.Go(s.followLeader)
	}
	return nil
}

// bootstrap does what [raft.BootstrapCluster] does, but can be repeated after a kill between its two
// writes.
func (s *Store) bootstrap(servers []raft.Server) error {
	if err := s.log.RaiseTerm(1); err != nil {
		return err
	}
	data := raft.EncodeConfiguration(raft.Configuration{Servers: servers})
	return s.log.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: data})
}

// wake leaves a signal in a channel with room for one.
func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// call asks something of raft and gives the channel that its answer arrives on. raft never answers a
// future that is in one of its queues when it shuts down, so Close first waits for all calls.
func (s *Store) call(ask func() raft.Future) <-chan error {
	answer := make(chan error, 1)
	s.callsMu.Lock()
	select {
	case <-s.closing:
		s.callsMu.Unlock()
		answer <- ErrClosed
		return answer
	default:
		s.calls.Add(1)
		s.callsMu.Unlock()
	}
	future := ask()
	go func() {
		defer s.calls.Done()
		err := future.Error()
		if applied, ok := future.(raft.ApplyFuture); ok && err == nil {
			err, _ = applied.Response().(error)
		}
		answer <- s.translate(err)
	}()
	return answer
}

func (s *Store) await(answer <-chan error) error {
	select {
	case err := <-answer:
		return err
	case <-s.stopped:
	}
	select {
	case err := <-answer:
		return err
	default:
		return ErrClosed
	}
}

func (s *Store) translate(err error) error {
	switch {
	case errors.Is(err, raft.ErrRaftShutdown):
		return ErrClosed
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipLost):
		return s.notLeader()
	}
	return err
}

func (s *Store) notLeader() error {
	if err := s.DiskError(); err != nil {
		return fmt.Errorf("%w: %w", ErrNotLeader, err)
	}
	return ErrNotLeader
}

// Close ends the term, fails the commits that raft has not yet been given, and returns once every
// done has been called and every view has ended. It may be called more than once, but not from
// inside either of those.
func (s *Store) Close() error { return s.closeOnce() }

func (s *Store) shutDown() error {
	s.callsMu.Lock()
	close(s.closing)
	s.callsMu.Unlock()
	s.snapshots.closing.Store(true)
	s.table.StopFlushing()

	answered := make(chan struct{})
	go func() {
		s.calls.Wait()
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(closeGrace):
	}
	shutdown := s.raft.Shutdown()
	close(s.stopping)
	// raft would close the transport only after its own goroutines, which may be waiting on a peer.
	_ = s.transport.Close()
	err := shutdown.Error()
	close(s.stopped)
	s.background.Wait()
	s.changes.notify()
	return errors.Join(err, s.close())
}
