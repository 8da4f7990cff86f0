package executor

import (
	"os"
	"os/signal"
	"sync"
	"time"
)

// Slurm ends an allocation by sending TERM to one process after another, children first. A shell whose child was ended can
// go on and exit 0 before the signal reaches its helper or the worker, which would pass for a success. But Slurm sends
// CONT to them all beforehand, and that is warning enough to hold a result back.
const (
	// A result waits a hundredth of its running time, and at most longestWarningDelay, for a warning that is still on its way
	// through the runtime.
	warningDelayShare   = 100
	longestWarningDelay = 50 * time.Millisecond
	// warningLasts is for how long a warning holds. CONT also comes when a suspended allocation goes on.
	warningLasts = 5 * time.Second
)

// warning notices that the allocation may be about to end. Its methods take nil for a worker that is not in one.
type warning struct {
	signals chan os.Signal

	mu sync.Mutex
	// seenAt is when a signal was last taken from the channel.
	seenAt time.Time
}

func newWarning() *warning {
	w := &warning{signals: make(chan os.Signal, 1)}
	notifyOfCONT(w.signals)
	return w
}

// grace is how long the result of a command that has just exited is to wait for the news that the
// worker is shutting down.
func (w *warning) grace(ran time.Duration) time.Duration {
	if w == nil {
		return 0
	}
	time.Sleep(min(ran/warningDelayShare, longestWarningDelay))
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.signals:
		w.seenAt = time.Now()
	default:
	}
	if time.Since(w.seenAt) < warningLasts {
		return signalGrace
	}
	return 0
}

func (w *warning) close() {
	if w != nil {
		signal.Stop(w.signals)
	}
}
