package executor

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/client"
)

// Host is the real world, as an [actors.Host].
type Host struct {
	// Background, if set, counts the goroutines that Go starts.
	Background *sync.WaitGroup
}

// Now is the time.
func (Host) Now() time.Time { return time.Now() }

// NewKey makes a key that nobody has used.
func (Host) NewKey() string { return client.NewKey() }

// Sleep returns when d has passed, or with the cause if ctx ends first.
func (Host) Sleep(ctx context.Context, d time.Duration) error { return await(ctx, time.After(d)) }

// Await returns when done is closed, or with the cause if ctx ends first.
func (Host) Await(ctx context.Context, done <-chan struct{}) error { return await(ctx, done) }

func await[T any](ctx context.Context, c <-chan T) error {
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Go starts a goroutine.
func (h Host) Go(f func()) {
	if h.Background != nil {
		h.Background.Go(f)
	} else {
		go f()
	}
}
