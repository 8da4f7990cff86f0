package executor

import (
	"bytes"
	"context"
	"time"

	"github.com/muster/muster/cluster/internal/process"
)

// Slurm and systemd stop a worker by signalling it and all its descendants, in no promised order. So the signal may end
// a command before the worker has received it. The command would then be charged with a failure or, if it handles the
// signal by exiting cleanly, be taken to have succeeded. The result of such a command is therefore delayed for a
// moment, so that the worker's own stop can override it.
const (
	// signalGrace is the delay when there is evidence of such a signal.
	signalGrace = time.Second
	// longestBlindGrace bounds the wait of any other exit, which may be a command's own answer to the signal.
	longestBlindGrace = 100 * time.Millisecond
	// failureGraceShare keeps that wait to a tenth of the running time, so that a batch of quick failures stays quick.
	failureGraceShare = 10
	// successGraceShare keeps it to a thousandth for a success, and so to nothing for one of less than a second.
	successGraceShare = 1000
)

// shellsReport is what a shell writes when its child has been ended by TERM, before it goes on with its script.
var shellsReport = []byte("Terminated")

// These are the exit statuses of a command that was ended by HUP, INT or TERM, or of a shell whose child was.
const (
	codeHUP  = 129
	codeINT  = 130
	codeTERM = 143
)

// shutdownGrace is how long a command's result waits for the news that the worker is shutting down.
func shutdownGrace(exit process.Exit, stderrTail []byte, ran time.Duration, inGang bool) time.Duration {
	switch {
	case exit.TimedOut || exit.LeaseEnded || exit.OutOfMemory:
		return 0
	case exit.HelperSignalled:
		return signalGrace
	case exit.Err != nil:
		return 0
	case exit.Code == 0 && bytes.Contains(stderrTail, shellsReport):
		// A script may also end its own children, so a quick one does not get the whole grace.
		return min(ran/failureGraceShare, signalGrace)
	case exit.Code == 0:
		return min(ran/successGraceShare, longestBlindGrace)
	case inGang:
		// A gang's failure is blamed on the member that is first heard to fail, so a delay would shift the blame to its
		// peers.
		return 0
	case exit.Code == codeHUP || exit.Code == codeINT || exit.Code == codeTERM:
		return signalGrace
	}
	return min(ran/failureGraceShare, longestBlindGrace)
}

// awaitStop returns once the command has been told to stop, the grace has passed or ctx has ended.
func (c *command) awaitStop(ctx context.Context, grace time.Duration) {
	if grace < time.Millisecond {
		return
	}
	select {
	case <-c.stopped:
	case <-time.After(grace):
	case <-ctx.Done():
	}
}
