package state

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/raftlog"
	"github.com/muster/muster/cluster/internal/state/table"
	"github.com/muster/muster/messages/wire"
)

// files are the log, the snapshot and the table of one directory, brought into agreement.
type files struct {
	dir       *directory
	log       *raftlog.Log
	snapshots *snapshots
	table     *table.Table
	// serversAtOpen is the latest configuration, committed or not.
	serversAtOpen []raft.Server
	// These are the Features and OnFeatures of the [Config].
	understood []string
	onFeatures func()
}

// openFiles takes over dir, and leaves the table at the snapshot or later.
func openFiles(dir *directory, cfg Config, readOnly bool) (*files, error) {
	f := &files{dir: dir, understood: cfg.Features, onFeatures: cfg.OnFeatures}
	err := f.admitFeatures(dir.listedFeatures())
	if err == nil {
		err = f.open(cfg, readOnly)
	}
	if err == nil {
		err = f.admitTable()
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *files) open(cfg Config, readOnly bool) (err error) {
	f.log, err = raftlog.Open(f.dir.path, raftlog.Options{SegmentBytes: cfg.SnapshotBytes / 4, ReadOnly: readOnly, Drive: cfg.Drive})
	if err != nil {
		return err
	}
	first, last := f.log.Bounds()
	// A log that goes back to the start needs no snapshot.
	if f.snapshots, err = openSnapshots(f.dir.path, cfg.Drive); err != nil && (first != 1 || !errors.Is(err, ErrDamaged)) {
		return err
	}
	snapshot := f.snapshots.latest()
	if first > max(snapshot.Index, 1) {
		return disk.Damaged(f.dir.file(snapshotPrefix+"*"), fmt.Errorf("nothing holds the entries before %d", first))
	}

	// The first entry of a compacted log may be only a placeholder for a snapshot, so the table must already have
	// applied it.
	var oldest uint64
	if first > 1 {
		oldest = first
	}
	f.serversAtOpen = snapshot.Configuration.Servers
	if snapshot.Index > 0 && !f.log.Holds(snapshot.Index, snapshot.Term) {
		// The server stopped while it installed a leader's snapshot, which supersedes its log.
		oldest, last = snapshot.Index, snapshot.Index
		if !readOnly {
			if err := f.log.Restart(snapshot.Index, snapshot.Term); err != nil {
				return err
			}
		}
	} else if index := f.log.ConfigurationAtOpen(); index > snapshot.Index {
		var entry raft.Log
		if err := f.log.GetLog(index, &entry); err != nil {
			return err
		}
		f.serversAtOpen = raft.DecodeConfiguration(entry.Data).Servers
	}
	if err := f.dir.checkID(f.serversAtOpen); err != nil {
		return err
	}
	if !readOnly {
		f.snapshots.remove(snapshot.Index, true)
	}

	options := table.Options{FlushBytes: cfg.SnapshotBytes / 4, ReadOnly: readOnly, Logger: cfg.Logger, Drive: cfg.Drive}
	if f.table, err = table.Open(f.dir.path, oldest, options); err != nil {
		return err
	}
	if applied := f.table.Applied(); applied > last {
		return disk.Damaged(f.dir.file("log-*"), fmt.Errorf("the log ends at entry %d of %d", last, applied))
	} else if applied < oldest {
		return f.restore(snapshot.ID)
	}
	return f.replay(snapshot.Index)
}

func (f *files) restore(snapshotID string) error {
	_, source, err := f.snapshots.Open(snapshotID)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	stream, err := table.NewStream(source)
	if err != nil {
		return disk.Damaged(f.dir.file(snapshotID), err)
	}
	return f.table.Restore(stream, func() error { return nil })
}

// replay applies the log up to and including the entry at last.
func (f *files) replay(last uint64) error {
	for index := f.table.Applied() + 1; index <= last; index++ {
		var entry raft.Log
		if err := f.log.GetLog(index, &entry); err != nil {
			return fmt.Errorf("replay entry %d: %w", index, err)
		}
		if entry.Type == raft.LogCommand {
			_ = f.apply(&entry) // A refusal was reported when the entry was first applied.
		}
	}
	return nil
}

// replayAll applies the whole log, without knowing from raft that it is committed.
func (f *files) replayAll() error {
	if snapshot := f.snapshots.latest(); snapshot.Index > 0 && !f.log.Holds(snapshot.Index, snapshot.Term) {
		return nil
	}
	_, last := f.log.Bounds()
	return f.replay(last)
}

// apply applies an entry to the table. If the entry is refused, it changes nothing and apply returns the reason. That
// depends only on the entry, so every server decides alike.
func (f *files) apply(entry *raft.Log) error {
	batch := &wire.Batch{}
	err := proto.Unmarshal(entry.Data, batch)
	if err == nil && batch.Term != entry.Term {
		err = fmt.Errorf("%w in term %d", ErrNotLeader, batch.Term)
	}
	if err == nil {
		err = checkKeys(batch)
	}
	if err != nil {
		batch = nil
	}
	f.table.Apply(entry.Index, batch.GetWrites())
	return err
}

func checkKeys(batch *wire.Batch) error {
	for _, w := range batch.Writes {
		if n := len(w.GetKey()); n == 0 || n > table.MaxKey {
			return fmt.Errorf("a key has %d bytes; it must have 1 to %d", n, table.MaxKey)
		}
	}
	return nil
}

// View calls read with a consistent snapshot of what this server has applied. It may be called from
// any goroutine, and from inside read.
func (f *files) View(read func(actors.View) error) error {
	view, err := f.table.View()
	if err != nil {
		return err
	}
	defer view.Close()
	return read(view)
}

// Snapshot is View with a function that writes a checksummed copy of every key and value in the view, which
// [table.NewStream] reads. Commits go on meanwhile.
func (f *files) Snapshot(use func(view actors.View, write func(io.Writer) error) error) error {
	view, err := f.table.View()
	if err != nil {
		return err
	}
	defer view.Close()
	return use(view, func(w io.Writer) error { return view.WriteStream(w, table.Position{Index: view.Applied()}) })
}

// ID names this server for as long as its directory lasts, whatever its address.
func (f *files) ID() string { return f.dir.serverID }

func (f *files) close() (err error) {
	if f.table != nil {
		err = f.table.Close()
	}
	if f.log != nil {
		err = errors.Join(err, f.log.Close())
	}
	return errors.Join(err, f.dir.close())
}
