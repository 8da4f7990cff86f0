//go:build unix

package process

import (
	"os"
	"os/signal"
	"strconv"
	"syscall"
)

// hideDescriptors keeps commands from inheriting the helper's pipes, and any descriptors that the host itself
// inherited and passed on.
func hideDescriptors() {
	// Some systems list only the standard three in /dev/fd, so the likely ones are covered blindly.
	for fd := requestFD; fd < 256; fd++ {
		syscall.CloseOnExec(fd)
	}
	entries, _ := os.ReadDir(descriptorDir)
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd >= requestFD {
			syscall.CloseOnExec(fd)
		}
	}
}

// catchSignals makes the helper deaf to polite signals. When a service manager signals every process, the host decides
// what becomes of the commands; if the host dies of it, the helper is still there to kill them.
//
// They are caught and dropped rather than ignored, and so is any that was ignored already, because exec resets a
// caught signal to its default and leaves an ignored one ignored.
func catchSignals() {
	caught := []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT,
	}
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if signal.Ignored(sig) {
			caught = append(caught, sig)
		}
	}
	signal.Notify(make(chan os.Signal, 1), caught...)
	resetThreadSignals()
}

// signalWatch tells whether the helper was asked to end while a command ran. It costs no system call, because
// catchSignals has installed the handlers for good.
type signalWatch struct{ seen chan os.Signal }

func (w *signalWatch) begin() {
	w.seen = make(chan os.Signal, 1)
	signal.Notify(w.seen, endingSignals...)
}

// end stops watching, and reports whether a signal came. It misses none that the helper has received, because
// signal.Stop waits for those that are on their way to the channel.
func (w *signalWatch) end() (signalled bool) {
	signal.Stop(w.seen)
	return len(w.seen) > 0
}

// endingSignals are those with which a service manager or a batch system asks processes to end.
var endingSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}
