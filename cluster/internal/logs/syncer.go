package logs

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/state/disk"
)

// syncDelay is how soon output is synced, and so about how much of it a power loss can destroy.
const syncDelay = time.Second

// syncer syncs files soon after they are written. It opens them by name, so that it holds up no
// append and pins no descriptor. It runs no goroutine while nothing is dirty.
type syncer struct {
	logger hclog.Logger
	// running is held during a sync. It must be locked before mu.
	running sync.Mutex

	mu    sync.Mutex
	dirty map[string]struct{}
	timer *time.Timer
}

func (y *syncer) mark(path string) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.dirty == nil {
		y.dirty = map[string]struct{}{}
		y.timer = time.AfterFunc(syncDelay, func() {
			if err := y.sync(y.mark); err != nil {
				y.logger.Warn("cannot sync job output", "error", err)
			}
		})
	}
	y.dirty[path] = struct{}{}
}

// sync returns once all that was marked before it has been synced. If descriptors were short for that,
// it hands each file to postpone, unless that is nil.
func (y *syncer) sync(postpone func(path string)) (err error) {
	y.running.Lock()
	defer y.running.Unlock()
	y.mu.Lock()
	dirty := y.dirty
	y.dirty = nil
	if y.timer != nil {
		y.timer.Stop()
	}
	y.mu.Unlock()

	var dir string
	for path := range dirty {
		file, openErr := os.OpenFile(path, os.O_WRONLY, 0)
		if openErr == nil {
			dir = filepath.Dir(path)
			err = errors.Join(err, disk.SyncData(file), file.Close())
		} else if !errors.Is(openErr, os.ErrNotExist) {
			err = errors.Join(err, openErr)
		}
	}
	if dir != "" {
		err = errors.Join(err, disk.SyncDir(dir))
	}
	if postpone != nil && descriptors.Short(err) {
		for path := range dirty {
			postpone(path)
		}
	}
	return err
}
