package state

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/table"
)

// entryWeight is added to each entry's bytes, so that many small entries also lead to a snapshot.
const entryWeight = 512

// machine is raft's FSM. raft calls it from one goroutine.
type machine struct {
	store *Store
	// seen is the last entry that raft handed over. After a restart raft starts again from the
	// snapshot, and the table is ahead of it.
	seen uint64
	// grown is the weight of the log since the last snapshot.
	grown int64
}

func (m *machine) Apply(entry *raft.Log) any {
	s := m.store
	m.seen = entry.Index
	var err error
	if entry.Index > s.table.Applied() {
		err = s.apply(entry)
	}
	m.grown += int64(len(entry.Data)) + entryWeight
	if m.grown >= max(s.cfg.SnapshotBytes, s.snapshots.latest().Size) && m.caughtUp() {
		s.requestSnapshot()
	}
	return err
}

func (m *machine) caughtUp() bool { return m.seen >= m.store.table.Applied() }

func (m *machine) StoreConfiguration(uint64, raft.Configuration) { m.store.changes.notify() }

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if !m.caughtUp() {
		return nil, errors.New("the log is still being replayed")
	}
	view, err := m.store.table.View()
	if err != nil {
		return nil, err
	}
	m.grown = 0
	return frozenView{view}, nil
}

func (m *machine) Restore(source io.ReadCloser) error {
	s := m.store
	stream, err := table.NewStream(source)
	if err != nil {
		return err
	}
	if stream.Index > s.table.Applied() {
		err := s.table.Restore(stream, func() error { return s.entries.supersede(stream.Index, stream.Term) })
		if err != nil {
			return err
		}
	}
	if err := s.admitTable(); err != nil {
		return s.endIfOutdated(err)
	}
	m.seen = stream.Index
	m.grown = 0
	wake(s.restored)
	return nil
}

type frozenView struct{ view *table.View }

func (f frozenView) Persist(sink raft.SnapshotSink) error {
	meta := sink.(*snapshotSink).meta
	return f.view.WriteStream(sink, table.Position{Index: meta.Index, Term: meta.Term})
}

func (f frozenView) Release() { f.view.Close() }

func (s *Store) requestSnapshot() { wake(s.wantSnapshot) }

// takeSnapshots backs off after a failure, because each try on a disk that is nearly full takes room
// from commits. raft logs the cause.
func (s *Store) takeSnapshots() {
	for pause := time.Second; ; {
		select {
		case <-s.wantSnapshot:
		case <-s.closing:
			return
		}
		if s.await(s.call(func() raft.Future { return s.raft.Snapshot() })) == nil {
			pause = time.Second
			select {
			case <-s.wantSnapshot: // Drop a request that was made before this snapshot began.
			default:
			}
			continue
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, time.Minute)
			s.requestSnapshot()
		case <-s.closing:
			return
		}
	}
}
