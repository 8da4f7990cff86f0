package logs

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/state/disk"
)

const (
	folderName  = "logs"
	filePrefix  = "workflow-"
	logSuffix   = ".musterlog"
	indexSuffix = ".musterindex"
	// maxOffset is far past any real output, and far enough from overflow.
	maxOffset = math.MaxInt64 / 2
)

var (
	// ErrClosed is the answer of a store that has been closed.
	ErrClosed = errors.New("the log store is closed")
	// ErrReadOnly refuses a change to a store from [OpenReadOnly].
	ErrReadOnly = errors.New("the log store is read-only")
)

// Config says how to open a [Store].
type Config struct {
	// MaxBytes is the most output kept of one attempt. Zero means no limit.
	MaxBytes int64
	Logger   hclog.Logger
}

// Store holds job output. It may be used from many goroutines.
type Store struct {
	dir      string
	limit    int64
	readOnly bool
	logger   hclog.Logger
	pool     pool
	syncer   syncer
	room     room
	refusals refusals
}

// Open gives the store in the folder "logs" of the data directory dir, and touches no file. The caller
// must hold the directory's lock, by having its state open.
func Open(dir string, cfg Config) (*Store, error) {
	if cfg.MaxBytes < 0 {
		return nil, fmt.Errorf("a log cannot be limited to %d bytes", cfg.MaxBytes)
	}
	s := &Store{dir: filepath.Join(dir, folderName), limit: cfg.MaxBytes, logger: cfg.Logger}
	if s.limit == 0 {
		s.limit = math.MaxInt64
	}
	if s.logger == nil {
		s.logger = hclog.NewNullLogger()
	}
	s.pool.slots = map[int64]*slot{}
	s.syncer.logger = s.logger
	s.room.space = func() (disk.Space, bool) { return disk.SpaceOf(dir) }
	return s, nil
}

// OpenReadOnly is [Open] for a data directory whose node is not running. It never changes a file.
func OpenReadOnly(dir string) (*Store, error) {
	s, err := Open(dir, Config{})
	if err == nil {
		s.readOnly = true
	}
	return s, err
}

// Pattern returns a shell glob that matches the store's files, and none of the others that their folder may
// hold.
func (s *Store) Pattern() string { return filepath.Join(s.dir, filePrefix+"*.muster*") }

func fileName(workflow int64, suffix string) string {
	return filePrefix + strconv.FormatInt(workflow, 10) + suffix
}

func (s *Store) path(workflow int64, suffix string) string {
	return filepath.Join(s.dir, fileName(workflow, suffix))
}

// Append stores data that starts offset bytes into the attempt's output, counted over both streams.
// Bytes that are already stored are ignored, so after an error the same call can be made again. When
// it returns, the data can be read and outlives the process.
func (s *Store) Append(workflow int64, attempt uint64, offset int64, stderr bool, data []byte) error {
	switch {
	case s.readOnly:
		return ErrReadOnly
	case offset < 0 || offset > maxOffset:
		return fmt.Errorf("output cannot start at offset %d", offset)
	case len(data) == 0:
		return nil
	}
	err := s.append(workflow, attempt, Piece{Offset: offset, Stderr: stderr, Data: data})
	// A lack of descriptors is temporary and the caller will try again, so it is not recorded as a refusal.
	if err != nil && !descriptors.Short(err) {
		s.refusals.note(attempt, err)
	}
	return err
}

func (s *Store) append(workflow int64, attempt uint64, piece Piece) error {
	// What lies past the limit is dropped, and needs no room.
	if piece.Offset < s.limit {
		if err := s.room.take(len(piece.Data)); err != nil {
			return &os.PathError{Op: "write", Path: s.path(workflow, logSuffix), Err: err}
		}
	}
	return s.use(workflow, true, func(f *logFile) error {
		size := f.size
		err := f.add(attempt, piece, s.limit)
		if f.size != size {
			s.syncer.mark(f.file.Name())
		}
		return err
	})
}

// Read visits, in order, what is stored of the attempt's output from the offset from on. There may be
// gaps between the pieces, and an unknown attempt has none. visit may keep the data, and holds up
// nobody; its error ends the read and is returned.
//
// To follow a log, read again from the last piece's Offset plus the length of its Data. The marker of
// a cut counts like output there, so it is given once.
func (s *Store) Read(workflow int64, attempt uint64, from int64, visit func(Piece) error) error {
	from = min(max(from, 0), maxOffset)
	for more := true; more; {
		var pieces []Piece
		more = false
		err := s.use(workflow, false, func(f *logFile) (err error) {
			pieces, more, err = f.read(attempt, from)
			return err
		})
		if err != nil {
			return err
		}
		for _, p := range pieces {
			end := p.Offset + int64(len(p.Data))
			if end <= from {
				continue
			}
			if p.Offset < from {
				p.Offset, p.Data = from, p.Data[from-p.Offset:]
			}
			if err := visit(p); err != nil {
				return err
			}
			from = end
		}
	}
	return nil
}

// Forget deletes a workflow's output, if it has any. A later Append starts it anew.
func (s *Store) Forget(workflow int64) error {
	if s.readOnly {
		return ErrReadOnly
	}
	slot, err := s.pool.acquire(workflow)
	if err != nil {
		return err
	}
	defer slot.mu.Unlock()
	err = slot.closeFile(false)
	// The log is removed last, so that Workflows still lists a workflow of which a crash has left any file.
	for _, suffix := range []string{indexSuffix, logSuffix} {
		if removeErr := os.Remove(s.path(workflow, suffix)); !errors.Is(removeErr, os.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	return errors.Join(err, s.pool.vacate(slot, false))
}

// Workflows lists, in order, the workflows that have output here.
func (s *Store) Workflows() ([]int64, error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var workflows []int64
	for _, file := range files {
		digits := strings.TrimSuffix(strings.TrimPrefix(file.Name(), filePrefix), logSuffix)
		if id, err := strconv.ParseInt(digits, 10, 64); err == nil && file.Name() == fileName(id, logSuffix) {
			workflows = append(workflows, id)
		}
	}
	slices.Sort(workflows)
	return workflows, nil
}

// Close syncs all output. It may be called more than once.
func (s *Store) Close() error { return errors.Join(s.pool.close(), s.syncer.sync(nil)) }
