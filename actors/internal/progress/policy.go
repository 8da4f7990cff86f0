package progress

import (
	"fmt"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// aloneAfter is how many lost workers make a job run with a worker to itself. Nobody can tell which
// of a worker's jobs killed it, so all are charged; but the last losses of a job are its own, and so
// one job cannot use up the restarts of another.
const aloneAfter = messages.MaxRestarts - 1

// judge charges an outcome to the job's budgets, and says what becomes of the job.
func judge(job *wire.JobRecord, retries int32, result *wire.Result) messages.State {
	switch result.Outcome {
	case messages.Outcome_OUTCOME_SUCCEEDED:
		job.Result = result.Value
		return succeeded
	case messages.Outcome_OUTCOME_HANDED_BACK, messages.Outcome_OUTCOME_CANCELLED:
		// A cancelled step does not let the job wait.
		return waiting
	case messages.Outcome_OUTCOME_LOST:
		job.Losses++
		if job.Losses <= messages.MaxRestarts {
			return waiting
		}
		job.Error = fmt.Sprintf("it lost its worker %d times, and a job restarts at most %d times", job.Losses, messages.MaxRestarts)
	default:
		job.Failures++
		if job.Failures <= retries && !result.Permanent {
			return waiting
		}
		job.Error = Clip(result.Error)
	}
	return failed
}

// failedOn names the worker on which the job has just failed, if it has.
func failedOn(job *wire.JobRecord) string {
	if n := len(job.Attempts); n > 0 {
		last := job.Attempts[n-1]
		if last.Outcome == messages.Outcome_OUTCOME_FAILED || last.Outcome == messages.Outcome_OUTCOME_TIMED_OUT {
			return last.Worker
		}
	}
	return ""
}

// noteResult dates the attempt by the leader's clock alone, as workers' clocks may be set to anything.
func noteResult(attempt *messages.Attempt, result *wire.Result, now time.Time) {
	attempt.Outcome, attempt.ExitCode, attempt.Error = result.Outcome, result.ExitCode, Clip(result.Error)
	attempt.StderrTail = result.StderrTail[max(0, len(result.StderrTail)-messages.MaxStderrTail):]
	attempt.PeakMemory, attempt.LogBytes = result.PeakMemory, result.LogBytes
	attempt.Leftovers = addPrograms(nil, result.Leftovers)
	attempt.EndedUnixNano = now.UnixNano() - result.AgeNanos
	if result.RunningNanos > 0 {
		attempt.StartedUnixNano = attempt.EndedUnixNano - result.RunningNanos
	}
	attempt.StartedUnixNano = min(attempt.StartedUnixNano, attempt.EndedUnixNano)
}
