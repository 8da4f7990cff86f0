package testkit

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages/wire"
)

// data is what is committed. It stands for the whole raft group, and outlives every leader.
type data struct{ tree *btree.Map[string, []byte] }

func (d data) view(read func(actors.View) error) error { return read(d) }

func (d data) Get(key []byte) []byte {
	value, _ := d.tree.Get(string(key))
	return value
}

func (d data) Scan(from, to []byte, visit func(key, value []byte) bool) {
	d.tree.Ascend(string(from), func(key string, value []byte) bool { return key < string(to) && visit([]byte(key), value) })
}

func (d data) apply(batch *wire.Batch) {
	for _, write := range batch.Writes {
		if write.Delete {
			d.tree.Delete(string(write.Key))
		} else {
			d.tree.Set(string(write.Key), append([]byte{}, write.Value...))
		}
	}
}

// store is one leader's access to the data.
type store struct {
	pool *Pool
	node *node
	term uint64
	// data is replaced with a private copy when the leader is deposed, so that it sees no later commits.
	data    data
	deposed bool
	pending []pendingCommit
	// views holds the views that are being read. A reader may advance the simulation, so each gets a copy before the
	// data changes.
	views []*data
	// free is when the last commit will be done.
	free time.Duration
}

// newStore makes the store of the leader of the present term.
func (p *Pool) newStore(n *node) *store { return &store{pool: p, node: n, term: p.term, data: p.data} }

type pendingCommit struct {
	batch *wire.Batch
	done  func(error)
}

type commitFault int

const (
	commitFails commitFault = iota + 1
	crashBefore
	crashAfter
)

var (
	errDeposed = errors.New("another server leads")
	errCommit  = errors.New("a commit failure injected by the testkit")
)

func (s *store) View(read func(actors.View) error) error {
	view := new(s.data)
	s.views = append(s.views, view)
	defer func() { s.views = slices.DeleteFunc(s.views, func(other *data) bool { return other == view }) }()
	return read(view)
}

// freezeViews gives each open view its own copy of the data. A copy slows the writes that follow it, so none is made
// until a write needs it.
func (s *store) freezeViews() {
	for _, view := range s.views {
		view.tree = view.tree.Copy()
	}
	s.views = nil
}

// maxKey is the most bytes in a key of the real store.
const maxKey = 32 << 10

// check gives the reason for which the real store would refuse a batch, if it would.
func (s *store) check(batch *wire.Batch) error {
	if batch.Term != s.term {
		return fmt.Errorf("this server does not lead in term %d", batch.Term)
	}
	for _, write := range batch.Writes {
		if len(write.Key) == 0 || len(write.Key) > maxKey {
			return fmt.Errorf("a key of %d bytes is not valid", len(write.Key))
		}
	}
	return nil
}

func (s *store) Commit(batch *wire.Batch, done func(error)) {
	sim := s.pool.sim
	s.pending = append(s.pending, pendingCommit{batch, done})
	s.free = max(s.free, sim.Elapsed()+sim.jitter(s.pool.disk))
	finish := func() { s.node.do(s.finishOne) }
	if s.pool.disk == 0 {
		// A commit that takes no time does not queue behind the thousands of jobs that may end at this moment.
		sim.clock.first(finish)
	} else {
		sim.clock.after(s.free-sim.Elapsed(), false, finish)
	}
}

func (s *store) finishOne() {
	p, commit := s.pool, s.pending[0]
	s.pending = s.pending[1:]
	if s.deposed {
		commit.done(errDeposed)
		return
	}
	if err := s.check(commit.batch); err != nil {
		commit.done(err)
		return
	}
	var fault commitFault
	if len(p.commitFaults) > 0 && len(commit.batch.Writes) > 0 {
		fault, p.commitFaults = p.commitFaults[0], p.commitFaults[1:]
	}
	if fault == 0 || fault == crashAfter || fault == commitFails && p.sim.chance(0.5) {
		s.apply(commit.batch)
	}
	switch fault {
	case 0:
		commit.done(nil)
	case commitFails:
		p.sim.Logf("a commit fails")
		p.disturbed = p.sim.Elapsed()
		commit.done(errCommit)
	default:
		s.pending = nil
		p.sim.Logf("at a commit, with it stored: %t", fault == crashAfter)
		p.RestartLeader()
	}
}

func (s *store) apply(batch *wire.Batch) {
	if len(batch.Writes) > 0 {
		s.freezeViews()
		s.data.apply(batch)
		s.pool.commits++
		s.pool.writes += len(batch.Writes)
		s.pool.promises.committed(batch)
		s.pool.sim.noteProgress()
	}
}

// depose settles the commits that are under way. A random number of them, from the first, reach the next leader.
func (s *store) depose() {
	for _, commit := range s.pending[:s.pool.sim.random.IntN(len(s.pending)+1)] {
		if s.check(commit.batch) == nil {
			s.apply(commit.batch)
		}
	}
	s.freezeViews()
	s.deposed, s.data = true, data{s.data.tree.Copy()}
}
