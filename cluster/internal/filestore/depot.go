package filestore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var errClosed = messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the server is shutting down")

// Depot answers the requests to send and read files for one server, and knows nothing of the others. It is safe for
// concurrent use.
type Depot struct {
	config Config
	store  Store
	// dir holds the parts.
	dir  string
	room *room

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	mu sync.Mutex
	// parts is nil until the folder has been read.
	parts map[partID]*part
	// moved is closed and replaced whenever a part has grown or gone.
	moved  chan struct{}
	checks map[wire.Hash]*task
}

// task is work that goes on even if its caller gives up, since it may take longer than any call does.
type task struct {
	done chan struct{}
	// err is set before done closes.
	err error
}

// NewDepot does not touch the disk. The caller must hold the directory's lock, or else only read.
func NewDepot(dataDir string, store Store, config Config) *Depot {
	d := &Depot{config: config.withDefaults(dataDir), store: store, dir: folder(dataDir, "parts")}
	d.room = &room{space: d.config.Space}
	if local, ok := store.(*Disk); ok {
		d.room = &local.room
	}
	d.life, d.end = context.WithCancel(context.Background())
	d.moved = make(chan struct{})
	d.checks = map[wire.Hash]*task{}
	return d
}

// Store holds the files that have arrived whole.
func (d *Depot) Store() Store { return d.store }

// Close ends the work in the background. Parts stay, for their senders to go on with.
func (d *Depot) Close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.background.Wait()
}

// start is called with mu held.
func (d *Depot) start(work func(context.Context) error) *task {
	t := &task{done: make(chan struct{})}
	if d.life.Err() != nil {
		t.err = errClosed
		close(t.done)
		return t
	}
	d.background.Go(func() {
		defer close(t.done)
		t.err = work(d.life)
		if t.err != nil && d.life.Err() != nil {
			t.err = errClosed
		}
	})
	return t
}

// Missing gives those of the files that are not in the store.
func (d *Depot) Missing(ctx context.Context, hashes []wire.Hash) (missing []wire.Hash, err error) {
	sizes, err := d.store.Sizes(ctx, hashes)
	for i, size := range sizes {
		if size == Absent {
			missing = append(missing, hashes[i])
		}
	}
	return missing, err
}

// asRefusal gives the error for a full store the code of a conflict, so that nobody repeats the call.
func asRefusal(err error) error {
	if messages.CodeOf(err) != messages.Refusal_CODE_UNSPECIFIED {
		return err
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		err = fmt.Errorf("%w: %w; free some space there", ErrFull, err)
	}
	if errors.Is(err, ErrFull) {
		return fullError{messages.Refuse(messages.Refusal_CODE_CONFLICT, "%v", err)}
	}
	return err
}

// fullError is both a refusal and an [ErrFull].
type fullError struct{ refusal *messages.Refusal }

func (e fullError) Error() string   { return e.refusal.Error() }
func (e fullError) Unwrap() []error { return []error{e.refusal, ErrFull} }

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}
