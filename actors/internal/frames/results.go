package frames

import (
	"iter"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Unstarted is the result of an attempt that is handed back before it started, which costs its job nothing.
func Unstarted(attempt uint64) *wire.Result {
	return &wire.Result{Attempt: attempt, Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true}
}

// FoldResults turns each stretch of plain successes into one result with followers. It keeps their order, and changes
// none of them.
func FoldResults(results []*wire.Result) []*wire.Result {
	var folded []*wire.Result
	for len(results) > 0 {
		first, count := results[0], 1
		if isPlain(first) {
			for count < len(results) && isPlain(results[count]) && (results[count].ExitCode == nil) == (first.ExitCode == nil) {
				count++
			}
		}
		if count > 1 {
			first = withFollowers(first, results[1:count])
		}
		folded = append(folded, first)
		results = results[count:]
	}
	return folded
}

// isPlain reports whether the columns of [wire.ResultFollowers] can carry all that a result says.
func isPlain(r *wire.Result) bool {
	return r.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && r.GetExitCode() == 0 && r.LogBytes == 0 && len(r.Leftovers) == 0 &&
		r.Error == "" && r.StderrTail == "" && r.Cause == "" && !r.Permanent && !r.Unstarted && r.Obstacle == wire.Result_OBSTACLE_UNSPECIFIED
}

func withFollowers(first *wire.Result, rest []*wire.Result) *wire.Result {
	n := len(rest)
	columns := &wire.ResultFollowers{
		Attempts: make([]uint64, n), Values: make([][]byte, n), RunningNanos: make([]int64, n), AgeNanos: make([]int64, n), PeakMemory: make([]int64, n),
	}
	for i, result := range rest {
		columns.Attempts[i] = result.Attempt
		columns.Values[i] = result.Value
		columns.RunningNanos[i] = result.RunningNanos
		columns.AgeNanos[i] = result.AgeNanos
		columns.PeakMemory[i] = result.PeakMemory
	}
	run := plainCopy(first)
	run.Followers = columns
	return run
}

func plainCopy(r *wire.Result) *wire.Result {
	return &wire.Result{
		Attempt: r.Attempt, Outcome: r.Outcome, ExitCode: r.ExitCode,
		Value: r.Value, RunningNanos: r.RunningNanos, AgeNanos: r.AgeNanos, PeakMemory: r.PeakMemory,
	}
}

// UnfoldResults undoes [FoldResults]. Each attempt of a run that no worker should send gets a failure that says so.
func UnfoldResults(results []*wire.Result) iter.Seq[*wire.Result] {
	return func(yield func(*wire.Result) bool) {
		for _, result := range results {
			if !unfoldResult(result, yield) {
				return
			}
		}
	}
}

func unfoldResult(run *wire.Result, yield func(*wire.Result) bool) (more bool) {
	columns := run.GetFollowers()
	if columns == nil {
		return yield(run)
	}
	n := len(columns.Attempts)
	if !isPlain(run) || len(columns.Values) != n || len(columns.RunningNanos) != n || len(columns.AgeNanos) != n || len(columns.PeakMemory) != n {
		for _, attempt := range append([]uint64{run.Attempt}, columns.Attempts...) {
			if !yield(&wire.Result{Attempt: attempt, Outcome: messages.Outcome_OUTCOME_FAILED, Error: "the worker reported it in a run of results that is not valid"}) {
				return false
			}
		}
		return true
	}
	more = yield(plainCopy(run))
	for i := 0; more && i < n; i++ {
		more = yield(&wire.Result{
			Attempt: columns.Attempts[i], Outcome: run.Outcome, ExitCode: run.ExitCode,
			Value: columns.Values[i], RunningNanos: columns.RunningNanos[i], AgeNanos: columns.AgeNanos[i], PeakMemory: columns.PeakMemory[i],
		})
	}
	return more
}
