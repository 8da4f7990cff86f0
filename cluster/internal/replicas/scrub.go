package replicas

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/messages/wire"
)

const (
	// A scrub reads scrubRate bytes in a second on average, and rests for at least scrubRest after each file.
	scrubRate = 4 << 20
	scrubRest = 50 * time.Millisecond
	// The first scrub begins scrubDelay after the server has started, and each later one scrubInterval after the last began.
	scrubDelay    = time.Hour
	scrubInterval = 7 * 24 * time.Hour
)

// Scrub slowly reads all the server's files, again and again until the context ends, and removes the copies that are
// damaged. The leader hears of that, and replaces them.
func (s *Shelf) Scrub(ctx context.Context, logger hclog.Logger) {
	for pause := scrubDelay; sleep(ctx, pause); {
		began := time.Now()
		// A server that is often restarted would otherwise check the same files each time, and never reach the rest.
		split := byte(rand.Uint32())
		err := errors.Join(
			s.scrub(ctx, logger, func(hash wire.Hash) bool { return hash[0] >= split }),
			s.scrub(ctx, logger, func(hash wire.Hash) bool { return hash[0] < split }))
		if err != nil && ctx.Err() == nil {
			logger.Warn("cannot check the staged files for damage", "error", err)
		}
		pause = max(scrubDelay, scrubInterval-time.Since(began))
	}
}

func (s *Shelf) scrub(ctx context.Context, logger hclog.Logger, includes func(wire.Hash) bool) error {
	for info, err := range s.depot.Store().List(ctx) {
		if err != nil {
			return err
		}
		if !includes(info.Hash) {
			continue
		}
		if err := s.depot.Verify(ctx, info.Hash); err != nil && !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
			logger.Warn("a staged file cannot be checked for damage", "hash", info.Hash, "error", err)
		}
		if !sleep(ctx, max(scrubRest, time.Duration(float64(info.Size)/scrubRate*float64(time.Second)))) {
			return ctx.Err()
		}
	}
	return nil
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
