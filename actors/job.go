package actors

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// stopMargin is how long after SIGKILL an attempt is assumed either to have ended or to be unkillable.
const stopMargin = time.Second

type (
	// stillRunning passes on what a heartbeat said about an attempt that has a timeout or was told to stop.
	stillRunning struct {
		slave    *actor.PID
		running  time.Duration
		stopping bool
	}
	// leasedLoss reports the loss of an exclusive attempt that may still be running. The Job holds the result back
	// until the lease has ended and the attempt has had time to be killed.
	leasedLoss struct {
		result   *wire.Result
		leaseEnd time.Time
	}
)

// job is a Job. It lives from an attempt's placement to its outcome, and lets exactly one through.
//
// The worker stops an attempt at its timeout, as it may be cut off by then. The Job decides when to
// wait no longer for one that will not stop, and goes by the running times that the worker reports:
// the leader's own clock cannot tell a late job from a late result, or from a frozen worker.
//
// It is a real child, made cheap: it handles its few messages on the sender's goroutine, in a mailbox that takes one
// allocation. For its sake a system that Muster makes has a process registry of 32 maps, where Proto.Actor's has 32,768.
type job struct {
	deps    *dependencies
	attempt *progress.Attempt
	// owner is its Workflow, or its Gang if it has one.
	owner *actor.PID
	// stopSeen is the attempt's running time in the first heartbeat after it was told to stop.
	stopSeen time.Duration
	lease    seam.Timer
}

func (j *job) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *wire.Result:
		ctx.Send(j.owner, j.attempt.Excuse(message))
		ctx.Stop(ctx.Self())
	case stillRunning:
		j.checkOverdue(ctx, message)
	case leasedLoss:
		gone := message.leaseEnd.Add(j.attempt.Step.KillAfter + stopMargin)
		j.lease.Set(j.deps.Runtime, gone.Sub(j.deps.Clock.Now()), ctx.Self(), message.result)
	case *actor.Stopped:
		j.lease.Cancel()
	}
}

func (j *job) checkOverdue(ctx actor.Context, seen stillRunning) {
	step := j.attempt.Step
	if seen.stopping && j.stopSeen == 0 {
		j.stopSeen = seen.running
	}
	result := &wire.Result{Attempt: j.attempt.ID, RunningNanos: int64(seen.running)}
	switch timeout, patience := step.Spec.Timeout.AsDuration(), step.KillAfter+stopMargin; {
	case step.Spec.Exclusive:
		// An exclusive attempt is never written off, because the next attempt could then overlap it.
		return
	case len(step.Spec.Limits) > 0:
		// Nor is one with a limit. Only its record tells this leader, and the next, that it still takes a place.
		return
	case seen.stopping && seen.running > j.stopSeen+patience:
		result.Outcome, result.Error = messages.Outcome_OUTCOME_CANCELLED, "it was told to stop, and has not"
	case timeout > 0 && seen.running > timeout+patience:
		result.Outcome, result.Error = messages.Outcome_OUTCOME_TIMED_OUT, fmt.Sprintf("timed out after %s, and has not stopped", timeout)
	default:
		return
	}
	ctx.Send(seen.slave, writeOff{result: result})
}
