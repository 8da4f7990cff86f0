//go:build unix && !linux

package interrupt

import (
	"os"
	"os/signal"
	"syscall"
)

func ignoresSuspension() bool { return signal.Ignored(syscall.SIGTSTP) }

// stopSelf returns when the program is continued. It uses STOP, because Go never brings back the default action of TSTP.
func stopSelf() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
		<-continued
	}
}
