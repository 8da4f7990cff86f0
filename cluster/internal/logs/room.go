package logs

import (
	"fmt"
	"sync"
	"syscall"

	"github.com/muster/muster/cluster/internal/state/disk"
)

const (
	// Output leaves keptBytes of the disk free, or the disk's size divided by keptShare if that is less. A job that
	// prints without end would otherwise leave no room for the commit that cancels it, or that forgets its workflow.
	keptBytes = 64 << 20
	keptShare = 8
	// measureEvery is how much may be written between two looks at the disk.
	measureEvery = 1 << 20
)

// room keeps output from filling the disk.
type room struct {
	space func() (disk.Space, bool)

	mu        sync.Mutex
	allowance int64
}

func (r *room) take(bytes int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.allowance < int64(bytes) {
		r.allowance = measureEvery
		if space, known := r.space(); known {
			kept := min(keptBytes, space.Total/keptShare)
			r.allowance = min(measureEvery, space.Free-kept)
			if space.Free-kept < int64(bytes) {
				return fmt.Errorf("%w, but for up to %.3g MiB that are kept for the state", syscall.ENOSPC, float64(kept)/(1<<20))
			}
		}
	}
	r.allowance -= headerSize + int64(bytes)
	return nil
}
