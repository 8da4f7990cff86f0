package executor

import (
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
	// longestFailureGrace bounds the wait of any other failure, which may be a command's own answer to the signal.
	longestFailureGrace = 100 * time.Millisecond
	// failureGraceShare keeps that wait to a tenth of the running time, so that a batch of quick failures stays quick.
	failureGraceShare = 10
)

// These are the exit statuses of a command that was ended by HUP, INT or TERM, or of a shell whose child was.
const (
	codeHUP  = 129
	codeINT  = 130
	codeTERM = 143
)

// shutdownGrace is how long a command's result waits for the news that the worker is shutting down.
func shutdownGrace(exit process.Exit, ran time.Duration, inGang bool) time.Duration {
	switch {
	case exit.TimedOut || exit.LeaseEnded || exit.OutOfMemory:
		return 0
	case exit.HelperSignalled:
		return signalGrace
	case exit.Code == 0 || exit.Err != nil:
		return 0
	case inGang:
		// A gang's failure is blamed on the member that is first heard to fail, so a delay would shift the blame to its
		// peers.
		return 0
	case exit.Code == codeHUP || exit.Code == codeINT || exit.Code == codeTERM:
		return signalGrace
	}
	return min(ran/failureGraceShare, longestFailureGrace)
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
