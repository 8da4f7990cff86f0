package progress

import (
	"fmt"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// aloneAfter is the number of lost workers after which a job is a suspect, which placement tries to run by itself. There is
// no telling which of a worker's jobs killed it, so until then all of them are charged with the loss. A suspect is charged
// only if nothing else ran there, so one job cannot use up all the restarts of another.
const aloneAfter = messages.MaxRestarts - 1

// judge charges an outcome to the job's budgets, and says what becomes of the job.
func judge(job *wire.JobRecord, retries int32, result *wire.Result) messages.State {
	if result.OutlivedWorker && result.Outcome == messages.Outcome_OUTCOME_HANDED_BACK {
		return judgeOutliving(job, retries)
	}
	switch result.Outcome {
	case messages.Outcome_OUTCOME_SUCCEEDED:
		job.Result, job.Reused = result.Value, result.Reused
		return succeeded
	case messages.Outcome_OUTCOME_HANDED_BACK, messages.Outcome_OUTCOME_CANCELLED, snoozed:
		// If the step has been cancelled, the caller replaces this state, so the job does not really wait again.
		return waiting
	case messages.Outcome_OUTCOME_LOST:
		return judgeLoss(job, result)
	default:
		job.Failures++
		if job.Failures <= retries && !result.Permanent {
			return waiting
		}
		job.Error = Clip(result.Error)
	}
	return failed
}

// answerOfFailure gives what to keep as the result of a resident job that has not succeeded. A program's answer may say more
// than an error can hold, and only that of the last attempt is of use.
func answerOfFailure(state messages.State, result *wire.Result) []byte {
	if state != failed {
		return nil
	}
	return result.Value
}

// judgeOutliving puts an end to a job that is longer than its workers live. A command may go on from files of its own each
// time, which cannot be seen from here, so its retries give it more workers.
func judgeOutliving(job *wire.JobRecord, retries int32) messages.State {
	job.OutlivedWorkers++
	if job.OutlivedWorkers <= messages.MaxOutlivedWorkers {
		return waiting
	}
	job.Failures++
	if job.Failures <= retries {
		return waiting
	}
	job.Error = fmt.Sprintf("it outlived %d workers; raise their time limit, or give it more retries if it goes on where it stopped", job.OutlivedWorkers)
	return failed
}

func judgeLoss(job *wire.JobRecord, result *wire.Result) messages.State {
	switch {
	case result.LostParked, job.Losses >= aloneAfter && result.LostInCompany:
		// These too must have an end. A parent would otherwise go on retrying a child that kills the worker of both.
		job.UnprovenLosses++
		if job.UnprovenLosses <= messages.MaxUnprovenLosses {
			return waiting
		}
		job.Error = fmt.Sprintf("it lost its worker %d times, which is too often, though other jobs may have been the cause", job.Losses+job.UnprovenLosses)
	default:
		job.Losses++
		if job.Losses <= messages.MaxRestarts {
			return waiting
		}
		job.Error = fmt.Sprintf("it lost its worker %d times, and a job restarts at most %d times", job.Losses+job.UnprovenLosses, messages.MaxRestarts)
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

// noteResult copies a result into the attempt's record.
func noteResult(attempt *messages.Attempt, result *wire.Result, now time.Time) {
	attempt.Outcome, attempt.ExitCode, attempt.Error = result.Outcome, result.ExitCode, Clip(result.Error)
	attempt.StderrTail = result.StderrTail[max(0, len(result.StderrTail)-messages.MaxStderrTail):]
	attempt.PeakMemory, attempt.LogBytes = result.PeakMemory, result.LogBytes
	attempt.CpuNanos = result.CpuNanos
	attempt.Leftovers = addPrograms(nil, result.Leftovers)
	attempt.Reused, attempt.Why, attempt.Notices = result.Reused, Clip(result.Why), clipNotices(result.Notices)
	attempt.StartedUnixNano, attempt.EndedUnixNano = timesOf(result, attempt.StartedUnixNano, now)
}

// timesOf says when an attempt started and ended, by the leader's clock alone, because a worker's clock may be wrong.
// The start that the leader had assumed stands if the result does not say how long it ran.
func timesOf(result *wire.Result, assumedStart int64, now time.Time) (started, ended int64) {
	ended = now.UnixNano() - result.AgeNanos
	if result.RunningNanos > 0 {
		return ended - result.RunningNanos, ended
	}
	return min(assumedStart, ended), ended
}
