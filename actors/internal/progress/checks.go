package progress

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A check is an attempt that only finds out whether its job can be reused. If it cannot, the check leaves no trace in the
// job's record, and the job is offered again. What checks have found is not stored, so a new leader repeats them.

const (
	// A job that has been checked takes memory until it has run. So while maxChecked jobs of a step are in that state, no
	// more checks are asked for. They are asked for checkBatch at a time.
	maxChecked = 10_000
	checkBatch = 2048
)

// checks is what has been found out about one job.
type checks struct {
	// nextCheck is the first candidate whose command may yet prove to have made the outputs.
	nextCheck  int32
	lostChecks int8
	// onlyChecked says that its latest attempt is a check that has not settled it, of which subscribers are not told.
	onlyChecked bool
}

// mustRun reports whether no check is left to make of a job.
func (s *step) mustRun(j *job) bool { return int(j.nextCheck) >= len(s.Candidates) }

// toPlace is what the Prorater is to find room for on behalf of a job.
func (s *step) toPlace(mustRun bool) *plan.Step {
	if s.Check == nil || mustRun {
		return s.Step
	}
	return s.Check
}

// mayOrder says for how many of the wanted ready jobs the Prorater may now be asked for places.
func (s *step) mayOrder(wanted int64) int64 {
	switch {
	case s.Check == nil:
		return wanted
	case len(s.own)-s.delayed >= maxChecked || s.queued > checkBatch:
		return 0
	}
	return min(wanted, checkBatch)
}

// noteChecked records what the end of an attempt says about reuse. It returns the result to go on with, which for a
// check that settles nothing is that of an attempt that never started.
func (s *step) noteChecked(j *job, result *wire.Result) *wire.Result {
	place, everyCandidate := j.attempt.Placement, int32(len(s.Candidates))
	gaveBack := result.Unstarted && result.Why == ""
	switch {
	case !place.OnlyCheck:
		if s.Check != nil || !gaveBack {
			j.nextCheck = everyCandidate
		}
		return result
	case gaveBack:
		return result
	case settlesJob(place, result):
		j.onlyChecked = false
		return result
	case result.Outcome == messages.Outcome_OUTCOME_LOST && j.lostChecks < messages.MaxRestarts:
		j.lostChecks++
	default:
		j.nextCheck = s.NextCommand(j.attempt.Candidate)
	}
	return &wire.Result{Attempt: result.Attempt, Outcome: result.Outcome, Unstarted: true, RunningNanos: result.RunningNanos, AgeNanos: result.AgeNanos}
}

// settlesJob reports whether the result of a check counts as an attempt's. A failure does only where the job itself might
// have run, since another machine may lack files that the right one has. The real attempt then gives the real error.
func settlesJob(place *wire.Placement, result *wire.Result) bool {
	ownFailure := result.Outcome == messages.Outcome_OUTCOME_FAILED && place.CouldRun && result.Obstacle == wire.Result_OBSTACLE_UNSPECIFIED
	return !result.Unstarted && (result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED || ownFailure)
}
