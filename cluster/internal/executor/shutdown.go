package executor

import (
	"context"
	"time"

	"github.com/muster/muster/cluster/internal/process"
)

// Slurm and systemd stop a worker by signalling it and all its descendants, in no promised order. So a command may end of
// the signal before the worker has heard of it, and would be charged with a failure, or be taken to have succeeded if it
// handles the signal by exiting. The result of such a command waits a moment, and the worker's own stop then outranks it.
const (
	// signalGrace is the wait where there is a sign of such a signal.
	signalGrace = time.Second
	// longestFailureGrace bounds the wait of any other failure, which may be a command's own answer to the signal.
	longestFailureGrace = 100 * time.Millisecond
	// failureGraceShare keeps that wait to a tenth of the running time, so that a batch of quick failures stays quick.
	failureGraceShare = 10
)

// These are the statuses of a command that HUP, INT or TERM has ended, or of a shell whose child it has.
const (
	codeHUP  = 129
	codeINT  = 130
	codeTERM = 143
)

// shutdownGrace is how long a command's result waits for the news that the worker is shutting down.
func shutdownGrace(exit process.Exit, ran time.Duration, inGang bool) time.Duration {
	switch {
	case exit.TimedOut || exit.LeaseEnded:
		return 0
	case exit.HelperSignalled:
		return signalGrace
	case exit.Code == 0 || exit.Err != nil:
		return 0
	case inGang:
		// The member that is first heard to fail is named as the cause, so a wait would put the blame on its peers.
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
