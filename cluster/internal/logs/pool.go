package logs

import (
	"errors"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/state/disk"
)

// maxOpen is the most workflows that are open at once, with two descriptors each.
const maxOpen = 64

// roomToOpen returns how many workflows may be open. It leaves half of the descriptors that are kept
// for files to the state.
func roomToOpen() int { return max(1, min(maxOpen, descriptors.Kept()/4)) }

// slot is a workflow's place in the pool.
type slot struct {
	workflow int64
	lastUse  uint64 // guarded by the pool's mu

	// mu is held while the file is in use. It must be locked before the pool's mu.
	mu   sync.Mutex
	file *logFile // nil until it is opened
	gone bool
}

// pool keeps the logs of the workflows that were used last open. Different workflows do not wait for
// each other.
type pool struct {
	mu     sync.Mutex
	slots  map[int64]*slot
	uses   uint64
	closed bool
}

// acquire gives the workflow's slot, locked.
func (p *pool) acquire(workflow int64) (*slot, error) {
	for {
		s, err := p.choose(workflow)
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		if !s.gone && s.workflow == workflow {
			return s, nil
		}
		// An error here belongs to another workflow, and shows up when that is synced.
		_ = p.vacate(s, true)
		s.mu.Unlock()
	}
}

// choose gives the workflow's slot or, if there is no room for one, the slot to vacate.
func (p *pool) choose(workflow int64) (*slot, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	s := p.slots[workflow]
	if s == nil && len(p.slots) < roomToOpen() {
		s = &slot{workflow: workflow}
		p.slots[workflow] = s
	}
	if s != nil {
		p.uses++
		s.lastUse = p.uses
		return s, nil
	}
	for _, other := range p.slots {
		if s == nil || other.lastUse < s.lastUse {
			s = other
		}
	}
	return s, nil
}

// vacate closes a locked slot's file and gives up its place.
func (p *pool) vacate(s *slot, keep bool) error {
	if s.gone {
		return nil
	}
	err := s.closeFile(keep)
	s.gone = true
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.slots, s.workflow)
	return err
}

func (s *slot) closeFile(keep bool) error {
	file := s.file
	s.file = nil
	if file == nil {
		return nil
	}
	return file.close(keep)
}

func (p *pool) close() (err error) {
	p.mu.Lock()
	p.closed = true
	slots := slices.Collect(maps.Values(p.slots))
	p.mu.Unlock()
	for _, s := range slots {
		s.mu.Lock()
		err = errors.Join(err, p.vacate(s, true))
		s.mu.Unlock()
	}
	return err
}

// shed closes every log that is not in use, to free its descriptors.
func (p *pool) shed() {
	p.mu.Lock()
	slots := slices.Collect(maps.Values(p.slots))
	p.mu.Unlock()
	for _, s := range slots {
		if s.mu.TryLock() {
			_ = p.vacate(s, true) // Any error shows up again when the log is synced.
			s.mu.Unlock()
		}
	}
}

// use runs work with exclusive use of the workflow's log. If descriptors are short, it closes the idle
// logs and runs work again. Without create, it does nothing for a workflow that has no log.
func (s *Store) use(workflow int64, create bool, work func(*logFile) error) error {
	err := s.useOnce(workflow, create, work)
	if descriptors.Short(err) {
		s.pool.shed()
		err = s.useOnce(workflow, create, work)
	}
	return err
}

// useOnce runs work once. Only if that finds the index damaged does it rebuild the index and run work
// a second time.
func (s *Store) useOnce(workflow int64, create bool, work func(*logFile) error) error {
	slot, err := s.pool.acquire(workflow)
	if err != nil {
		return err
	}
	defer slot.mu.Unlock()
	if slot.file == nil {
		if slot.file, err = s.openFile(workflow, create); err != nil {
			_ = s.pool.vacate(slot, false) // It has no file to close.
			if !create && errors.Is(err, os.ErrNotExist) {
				return nil
			}
			return err
		}
	}
	if err = work(slot.file); !errors.Is(err, disk.ErrDamaged) {
		return err
	}
	s.logger.Warn("rebuilding the index of a log", "cause", err)
	slot.file.index.drop()
	if err := slot.file.scan(slot.file.size); err != nil {
		return errors.Join(err, s.pool.vacate(slot, false))
	}
	return work(slot.file)
}

func (s *Store) openFile(workflow int64, create bool) (*logFile, error) {
	flag := os.O_RDWR
	if s.readOnly {
		flag = os.O_RDONLY
	} else if create {
		flag |= os.O_CREATE
		if err := disk.MakeDir(s.dir); err != nil {
			return nil, err
		}
	}
	return openLogFile(s.path(workflow, logSuffix), s.path(workflow, indexSuffix), flag, s.logger)
}
