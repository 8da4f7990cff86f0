//go:build unix

package interrupt

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// OnSuspend makes Ctrl-Z call suspend before it stops the program, and what that returns once the program goes on. It
// holds until stop is called.
func OnSuspend(suspend func() (resume func())) (stop func()) {
	if ignoresSuspension() {
		return func() {}
	}
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGTSTP)
	var handler sync.WaitGroup
	handler.Go(func() {
		for range requests {
			resume := suspend()
			stopSelf()
			// Drop a second Ctrl-Z that came before the stop, since the same stop has answered it.
			select {
			case <-requests:
			default:
			}
			resume()
		}
	})
	return func() {
		signal.Stop(requests)
		close(requests)
		handler.Wait()
	}
}
