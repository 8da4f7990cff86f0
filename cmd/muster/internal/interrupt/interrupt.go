// Package interrupt turns signals into the end of a context.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/muster/muster/cmd/muster/internal/exit"
)

type lastRitesKey struct{}

// lastRites holds the clean-up tasks that must run even when a second signal ends the program without
// unwinding.
type lastRites struct {
	mu    sync.Mutex
	tasks []func()
}

// Context gives a context that ends at the first Ctrl-C, SIGTERM or hang-up. A second Ctrl-C or SIGTERM
// ends the program at once.
func Context() context.Context {
	rites := &lastRites{}
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), lastRitesKey{}, rites))
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Leave SIGHUP alone if it is ignored, as it is under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		// A terminal that closes sends its hang-up twice.
		for next := range signals {
			if next != syscall.SIGHUP {
				break
			}
		}
		rites.mu.Lock()
		for _, task := range rites.tasks {
			task()
		}
		os.Exit(int(exit.Interrupted))
	}()
	return ctx
}

// BeforeForcedExit has task run if a second signal ends the program. It must be quick.
func BeforeForcedExit(ctx context.Context, task func()) {
	if rites, ok := ctx.Value(lastRitesKey{}).(*lastRites); ok {
		rites.mu.Lock()
		defer rites.mu.Unlock()
		rites.tasks = append(rites.tasks, task)
	}
}

// SurviveBrokenPipes makes a write to a closed stdout or stderr an error, not the end of the program.
// The signal is caught rather than ignored, because jobs would inherit an ignored one.
func SurviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// Abandon returns what work returns, or gives up on it when ctx ends. It is for work that nothing can
// stop, such as reading a terminal.
func Abandon[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
