package state

import (
	"errors"
	"sync"
)

// ReadOnly is the state in a directory whose node is not running.
type ReadOnly struct {
	*files
	closeOnce func() error
}

// OpenReadOnly reads dir without changing it, and keeps a node from starting there until Close. It
// gives [ErrLocked] if one is running, and [ErrNoState] if none ever has.
//
// For one server of several it shows that server's whole log, which may lag behind the others' or end
// with batches that were never acknowledged.
func OpenReadOnly(dir string) (*ReadOnly, error) {
	d, err := openDirectoryReadOnly(dir)
	if err != nil {
		return nil, withWayOut(dir, err)
	}
	f, err := openFiles(d, Config{}.withDefaults(), true)
	if err != nil {
		return nil, withWayOut(dir, err)
	}
	if err := f.replayAll(); err != nil {
		return nil, errors.Join(withWayOut(dir, err), f.close())
	}
	return &ReadOnly{files: f, closeOnce: sync.OnceValue(f.close)}, nil
}

// Close may be called more than once.
func (r *ReadOnly) Close() error { return r.closeOnce() }
