package replicas

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/sweep"
	"github.com/muster/muster/messages/wire"
)

// tick is how often a leader advances its leases' time, and checks on the other servers.
const tick = time.Second

// Server is a member of the cluster.
type Server struct {
	ID, Address string
	Voter       bool
}

// Cluster is what a [Leader] needs of the server that it runs in.
type Cluster interface {
	// Servers includes this one.
	Servers() []Server
	// Call makes one try at a request to another server, on a connection that carries nothing else.
	Call(ctx context.Context, address string, request proto.Message, receive func(proto.Message) error) error
	// Barrier succeeds only if this server still leads in the Leader's term.
	Barrier(ctx context.Context) error
	// Applied changes with each commit, and Waiting reports whether one has yet to reach a majority.
	Applied() uint64
	Waiting() bool
	// Stages reports whether a staged workflow has ever been stored.
	Stages() bool
	// Needed visits the files that kept workflows need, as of one moment.
	Needed(visit func(wire.Hash)) error
	// DropReuses removes the records for reuse that name a file which is gone.
	DropReuses(ctx context.Context, gone func(wire.Hash) bool) error
	// Lease is how long a file stays after a call has asked about it.
	Lease() (time.Duration, error)
}

// Config describes one term.
type Config struct {
	Cluster Cluster
	Shelf   *Shelf
	Term    uint64
	// Shared says that all servers use one store, so that there is nothing to copy.
	Shared bool
	// Private says that no lease can be left from an earlier term, because workers and callers end with the server.
	Private bool
	// SpareBytes bounds the files that stay only for reuse.
	SpareBytes int64
	// RoutinePause, unless it is zero, is the time between two routine rounds, however long they take.
	RoutinePause time.Duration
	Logger       hclog.Logger
}

// Leader looks after the cluster's files for one term. It is safe for concurrent use.
type Leader struct {
	Config
	life  context.Context
	began time.Time
	tasks sync.WaitGroup
	// wakeRounds has room for one signal.
	wakeRounds chan struct{}

	// mu guards what follows, and the replicas.
	mu       sync.Mutex
	stopped  bool
	replicas map[string]*replica
	// changed closes, and is replaced, when anything has happened that a caller may be waiting for.
	changed chan struct{}
	// active is false for as long as the cluster has had nothing to do with files.
	active bool
	leases sweep.Leases
	holds  map[uint64]*hold
	// pauses counts the callers who have stopped all removal.
	pauses int
	// condemned is the files of the order that is on its way, and orders counts those before it.
	condemned map[wire.Hash]bool
	orders    uint64
	// prospects are the sets of voters that changes in progress will lead to.
	prospects []*[]string
	rounds    rounds
}

// NewLeader makes a Leader whose work ends with the context. Call [Leader.Run].
func NewLeader(life context.Context, config Config) *Leader {
	return &Leader{
		Config: config, life: life, began: time.Now(), wakeRounds: make(chan struct{}, 1),
		replicas: map[string]*replica{}, changed: make(chan struct{}), holds: map[uint64]*hold{},
	}
}

// Run returns when the term is over, and all the Leader's goroutines have ended.
func (l *Leader) Run() {
	// Files may have been sent for a workflow that was never submitted.
	active := l.Cluster.Stages() || l.hasFiles()
	l.mu.Lock()
	l.active = l.active || active
	l.spawn(l.runRounds)
	l.mu.Unlock()
	for applied := uint64(0); l.life.Err() == nil; sleep(l.life, tick) {
		before := applied
		applied = l.Cluster.Applied()
		l.tick(applied == before && l.Cluster.Waiting())
	}
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	l.tasks.Wait()
}

func (l *Leader) hasFiles() bool {
	for range l.Shelf.depot.Store().List(l.life) { //nolint:errcheck // A store that cannot be listed may well have files.
		return true
	}
	return false
}

// tick counts for the same however long it took to come, so a leader that was frozen has lost none of its leases' time.
func (l *Leader) tick(commitsAreStuck bool) {
	stages := l.Cluster.Stages()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !commitsAreStuck {
		l.leases.Advance(tick)
	}
	l.active = l.active || stages
	if !l.active {
		return
	}
	for _, r := range l.members() {
		if !r.checking {
			r.checking = true
			l.spawn(r.check)
		}
	}
	wake(l.wakeRounds)
}

// members brings the replicas into line with the cluster's servers, and lists them with this server's first. With a
// shared store that is the only one. It needs the lock.
func (l *Leader) members() []*replica {
	servers := l.Cluster.Servers()
	own := l.replicaOf(Server{ID: l.Shelf.id})
	// A leader that has just removed itself is not among the servers.
	own.voter = false
	members := []*replica{own}
	for _, server := range servers {
		if l.Shared && server.ID != own.id {
			continue
		}
		r := l.replicaOf(server)
		r.address, r.voter = server.Address, server.Voter
		if r != own {
			members = append(members, r)
		}
	}
	for id, r := range l.replicas {
		if !slices.Contains(members, r) {
			r.end()
			delete(l.replicas, id)
		}
	}
	return members
}

func (l *Leader) replicaOf(server Server) *replica {
	if l.replicas[server.ID] == nil {
		l.replicas[server.ID] = newReplica(l, server.ID)
	}
	return l.replicas[server.ID]
}

// Problem says why a server cannot be counted on for staged files, or is empty.
func (l *Leader) Problem(id string) string {
	if l.Shared || !l.Cluster.Stages() {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.replicas[id]; r != nil {
		return r.problem()
	}
	return notCompared
}

// spawn needs the lock.
func (l *Leader) spawn(task func()) {
	if !l.stopped {
		l.tasks.Go(task)
	}
}

// notify needs the lock.
func (l *Leader) notify() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// await calls met with the lock held, now and after each change, until it returns true.
func (l *Leader) await(ctx context.Context, met func() bool) error {
	for {
		l.mu.Lock()
		done, changed := met(), l.changed
		l.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-l.life.Done():
			return errDeposed
		}
	}
}

// awaitFor is await that reports false once the time is up.
func (l *Leader) awaitFor(ctx context.Context, patience time.Duration, met func() bool) (bool, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := l.await(limited, met)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return false, nil
	}
	return err == nil, err
}

var errDeposed = unavailable("the server no longer leads")

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
