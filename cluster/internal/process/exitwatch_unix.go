//go:build unix

package process

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// exitWatch offers a descriptor that becomes readable when a child exits. That is the system's own where it has one.
// Otherwise it is a pipe fed from SIGCHLD, which costs several more thread switches for each command.
type exitWatch struct {
	fd       int
	bySignal bool
}

// watch starts watching for the exit of pid. It may miss an exit that came earlier, so the caller must check for one
// afterwards.
func (w *exitWatch) watch(pid int) {
	if w.bySignal {
		return
	}
	var err error
	if w.fd, err = openExitDescriptor(pid); err != nil {
		w.watchSignals()
	}
}

func (w *exitWatch) watchSignals() {
	p, err := newPipe()
	if err != nil {
		w.fd = -1 // The job's periodic check still finds the exit.
		return
	}
	w.fd, w.bySignal = p.read, true
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			_, _ = unix.Write(p.write, []byte{0})
		}
	}()
}

// acknowledge is called when the descriptor was readable.
func (w *exitWatch) acknowledge() {
	if w.bySignal {
		var wakeups [256]byte
		_, _ = unix.Read(w.fd, wakeups[:])
	}
}

func (w *exitWatch) unwatch() {
	if !w.bySignal {
		_ = unix.Close(w.fd)
	}
}
