package filestore

import (
	"fmt"
	"sync"

	"github.com/muster/muster/cluster/internal/state/disk"
)

const (
	// MaxFiles is the most files in a [Disk].
	MaxFiles = 5_000_000
	// Files leave keptBytes and keptFiles of the file system free, or its size divided by keptShare if that is less. That is
	// more than logs leave, so that jobs still run and print once the store is full.
	keptBytes = 1 << 30
	keptFiles = 20_000
	keptShare = 4
	// blockSize is about what a file takes beyond its content.
	blockSize = 4096
)

// amount is a number of files and their bytes.
type amount struct{ files, bytes int64 }

func (a amount) plus(b amount) amount  { return amount{a.files + b.files, a.bytes + b.bytes} }
func (a amount) minus(b amount) amount { return amount{a.files - b.files, a.bytes - b.bytes} }

// room keeps files from filling a file system.
type room struct {
	space func() (disk.Space, bool)

	mu sync.Mutex
	// writing is on its way to the disk, and may not show in its free space yet.
	writing amount
}

// take sets room aside until release is called, by when it must have been filled.
func (r *room) take(wanted amount) (release func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if space, known := r.space(); known {
		if err := fitsIn(space, r.writing, wanted); err != nil {
			return nil, err
		}
	}
	r.writing = r.writing.plus(wanted)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writing = r.writing.minus(wanted)
	}, nil
}

func (r *room) check(wanted amount) error {
	release, err := r.take(wanted)
	if err == nil {
		release()
	}
	return err
}

func fitsIn(space disk.Space, writing, wanted amount) error {
	const advice = "free some space there, or forget workflows that are no longer needed"
	all := writing.plus(wanted)
	kept := min(keptBytes, space.Total/keptShare)
	if space.Free-kept < all.bytes+all.files*blockSize {
		return fmt.Errorf("%w: %s more do not fit on its disk, which has %s free and keeps %s for the state; %s",
			ErrFull, sizeText(wanted.bytes), sizeText(space.Free), sizeText(kept), advice)
	}
	kept = min(keptFiles, space.TotalFiles/keptShare)
	if space.TotalFiles > 0 && space.FreeFiles-kept < all.files {
		return fmt.Errorf("%w: its disk has %d inodes free, and keeps %d for the state; %s", ErrFull, space.FreeFiles, kept, advice)
	}
	return nil
}

func sizeText(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d bytes", bytes)
}
