//go:build unix

package executor

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyOfCONT(signals chan<- os.Signal) { signal.Notify(signals, syscall.SIGCONT) }
