package state

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/table"
)

const (
	snapshotPrefix    = "snapshot-"
	maxSnapshotHeader = 1 << 20
	// snapshotSyncBytes keeps a snapshot's dirty pages few, so that they delay no commit's sync.
	snapshotSyncBytes = 8 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// snapshots is a [raft.SnapshotStore] that keeps the newest snapshot. Unlike raft's own, it makes
// private files, can be read without writing, and checks what a leader sent before it drops the old.
type snapshots struct {
	dir   string
	drive disk.Drive
	// closing makes a snapshot that is being written fail.
	closing atomic.Bool
	// spoiled is called when the newest snapshot turns out to be damaged.
	spoiled func()

	mu     sync.Mutex
	newest *raft.SnapshotMeta
}

// openSnapshots finds the newest snapshot. If its header is damaged, it gives a store without one
// along with the error.
func openSnapshots(dir string, drive disk.Drive) (*snapshots, error) {
	s := &snapshots{dir: dir, drive: drive, spoiled: func() {}}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var highest uint64
	for _, file := range files {
		highest = max(highest, snapshotIndex(file.Name()))
	}
	if highest == 0 {
		return s, nil
	}
	meta, file, err := s.openFile(snapshotName(highest))
	if err != nil {
		return s, err
	}
	s.newest = meta
	return s, file.Close()
}

func snapshotName(index uint64) string { return snapshotPrefix + strconv.FormatUint(index, 10) }

// snapshotIndex gives 0 for the name of any other file.
func snapshotIndex(name string) uint64 {
	index, err := strconv.ParseUint(strings.TrimPrefix(name, snapshotPrefix), 10, 64)
	if err != nil || name != snapshotName(index) {
		return 0
	}
	return index
}

// latest gives a zero value if there is no snapshot.
func (s *snapshots) latest() raft.SnapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest == nil {
		return raft.SnapshotMeta{}
	}
	return *s.newest
}

// remove deletes the snapshots before index and, if asked, the unfinished ones. What it fails to
// delete goes next time.
func (s *snapshots) remove(before uint64, drafts bool) {
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		name := file.Name()
		isDraft := strings.HasPrefix(name, snapshotPrefix) && strings.HasSuffix(name, draftSuffix)
		if index := snapshotIndex(name); index > 0 && index < before || drafts && isDraft {
			_ = os.Remove(filepath.Join(s.dir, name))
		}
	}
}

// openFile leaves the file at the start of its stream.
func (s *snapshots) openFile(name string) (*raft.SnapshotMeta, *os.File, error) {
	file, err := os.Open(filepath.Join(s.dir, name))
	if isAbsent(err) {
		return nil, nil, disk.Damaged(filepath.Join(s.dir, name), os.ErrNotExist)
	} else if err != nil {
		return nil, nil, err
	}
	meta, err := readSnapshotHeader(file)
	if err != nil {
		return nil, nil, errors.Join(disk.Damaged(file.Name(), err), file.Close())
	}
	return meta, file, nil
}

func readSnapshotHeader(file *os.File) (*raft.SnapshotMeta, error) {
	var frame [8]byte
	if _, err := io.ReadFull(file, frame[:]); err != nil {
		return nil, err
	}
	header := make([]byte, min(binary.LittleEndian.Uint32(frame[:]), maxSnapshotHeader))
	if _, err := io.ReadFull(file, header); err != nil {
		return nil, err
	}
	if crc32.Checksum(header, castagnoli) != binary.LittleEndian.Uint32(frame[4:]) {
		return nil, errors.New("wrong checksum")
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	meta := new(raft.SnapshotMeta)
	err = json.Unmarshal(header, meta)
	meta.Size = info.Size() - int64(len(frame)+len(header))
	return meta, err
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.latest(); meta.Index > 0 {
		return []*raft.SnapshotMeta{&meta}, nil
	}
	return nil, nil
}

// Open checks the whole snapshot first, so that a damaged one is replaced rather than sent for ever.
func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, file, err := s.openFile(id)
	if err == nil {
		sum := table.NewChecksum()
		if _, err = io.Copy(sum, file); err == nil {
			_, err = file.Seek(-meta.Size, io.SeekEnd)
		}
		if err = errors.Join(err, sum.Check()); err == nil {
			return meta, file, nil
		}
		err = errors.Join(disk.Damaged(file.Name(), err), file.Close())
	}
	if errors.Is(err, ErrDamaged) && id == s.latest().ID {
		s.spoiled()
	}
	return nil, nil, err
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration,
	serversIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	meta := raft.SnapshotMeta{
		Version: version, ID: snapshotName(index), Index: index, Term: term,
		Configuration: servers, ConfigurationIndex: serversIndex,
	}
	header, err := json.Marshal(meta)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.dir, snapshotPrefix+"*"+draftSuffix)
	if err != nil {
		return nil, err
	}
	sink := &snapshotSink{store: s, meta: meta, file: file, sum: table.NewChecksum()}
	frame := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))
	frame = binary.LittleEndian.AppendUint32(frame, crc32.Checksum(header, castagnoli))
	if _, err := sink.append(append(frame, header...)); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

type snapshotSink struct {
	store  *snapshots
	meta   raft.SnapshotMeta
	file   *os.File
	sum    table.Checksum
	synced int64
	// end is the size of the file, with its header.
	end int64
}

func (k *snapshotSink) ID() string { return k.meta.ID }

func (k *snapshotSink) append(p []byte) (int, error) {
	n, err := k.store.drive.WriteAt(k.file, p, k.end)
	k.end += int64(n)
	return n, err
}

func (k *snapshotSink) Write(p []byte) (int, error) {
	if k.store.closing.Load() {
		return 0, ErrClosed
	}
	n, err := k.append(p)
	_, _ = k.sum.Write(p[:n]) // Writing to a checksum never fails.
	k.meta.Size += int64(n)
	if err == nil && k.meta.Size-k.synced >= snapshotSyncBytes {
		k.synced, err = k.meta.Size, k.store.drive.Sync(k.file)
	}
	return n, err
}

func (k *snapshotSink) Cancel() error {
	return errors.Join(k.file.Close(), os.Remove(k.file.Name()))
}

func (k *snapshotSink) Close() error {
	s := k.store
	err := errors.Join(k.sum.Check(), k.store.drive.Sync(k.file), k.file.Close())
	if err == nil {
		err = disk.Rename(k.file.Name(), filepath.Join(s.dir, k.meta.ID))
	}
	if err != nil {
		_ = os.Remove(k.file.Name())
		return fmt.Errorf("store %s: %w", k.meta.ID, err)
	}
	s.mu.Lock()
	// Our own snapshot may finish after a later one has arrived from the leader.
	if s.newest == nil || k.meta.Index >= s.newest.Index {
		s.newest = &k.meta
	}
	s.mu.Unlock()
	s.remove(k.meta.Index, false)
	return nil
}
