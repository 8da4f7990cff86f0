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

// ResultSize estimates a result's encoded size, which is much cheaper than computing it exactly.
func ResultSize(r *wire.Result) int {
	size := 64 + len(r.Value) + len(r.StderrTail) + len(r.Error) + len(r.Cause) + len(r.Why) + len(r.Made) + len(r.ReuseKey) + FilesSize(r.Outputs)
	for _, notice := range r.Notices {
		size += len(notice) + 4
	}
	return size
}

// FilesSize estimates the encoded size of a list of staged files.
func FilesSize(files []*messages.StagedFile) (size int) {
	const besidePath = 45
	for _, file := range files {
		size += besidePath + len(file.GetPath()) + len(file.GetLink())
	}
	return size
}

// FoldResults turns each stretch of plain successes into one result with followers. It keeps their order, and changes
// none of them.
func FoldResults(results []*wire.Result) []*wire.Result {
	var folded []*wire.Result
	for len(results) > 0 {
		first, count := results[0], 1
		if isPlain(first) {
			for count < len(results) && canFollow(first, results[count]) {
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

func canFollow(first, next *wire.Result) bool {
	return isPlain(next) && (next.ExitCode == nil) == (first.ExitCode == nil) && next.Reused == first.Reused
}

// isPlain reports whether the columns of [wire.ResultFollowers] can carry all that a result says.
func isPlain(r *wire.Result) bool {
	return r.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && r.GetExitCode() == 0 && r.LogBytes == 0 && len(r.Leftovers)+len(r.Notices) == 0 &&
		r.Error == "" && r.StderrTail == "" && r.Cause == "" && !r.Permanent && !r.Unstarted && r.Obstacle == wire.Result_OBSTACLE_UNSPECIFIED &&
		!r.LostInCompany && !r.LostParked && r.DelayNanos == nil && len(r.Outputs)+len(r.ReuseKey) == 0 && !r.StartedProgram && !r.OutlivedWorker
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
		if result.CpuNanos != 0 {
			columns.CpuNanos = withValue(columns.CpuNanos, n, i, result.CpuNanos)
		}
		if len(result.Made) > 0 {
			columns.Made = withValue(columns.Made, n, i, result.Made)
		}
		if result.Why != "" {
			columns.Whys = withValue(columns.Whys, n, i, result.Why)
		}
	}
	run := plainCopy(first)
	run.Followers = columns
	return run
}

// withValue sets one of the n values of a column that is left out until it has any.
func withValue[T any](column []T, n, i int, value T) []T {
	if column == nil {
		column = make([]T, n)
	}
	column[i] = value
	return column
}

// valueAt reads a column that may have been left out.
func valueAt[T any](column []T, i int) (value T) {
	if len(column) > 0 {
		value = column[i]
	}
	return value
}

func plainCopy(r *wire.Result) *wire.Result {
	return &wire.Result{
		Attempt: r.Attempt, Outcome: r.Outcome, ExitCode: r.ExitCode, Reused: r.Reused, Made: r.Made, Why: r.Why,
		Value: r.Value, RunningNanos: r.RunningNanos, AgeNanos: r.AgeNanos, PeakMemory: r.PeakMemory, CpuNanos: r.CpuNanos,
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

func haveOneLength(c *wire.ResultFollowers) bool {
	n := len(c.Attempts)
	return len(c.Values) == n && len(c.RunningNanos) == n && len(c.AgeNanos) == n && len(c.PeakMemory) == n &&
		(len(c.Made) == 0 || len(c.Made) == n) && (len(c.Whys) == 0 || len(c.Whys) == n) && (len(c.CpuNanos) == 0 || len(c.CpuNanos) == n)
}

func unfoldResult(run *wire.Result, yield func(*wire.Result) bool) (more bool) {
	columns := run.GetFollowers()
	if columns == nil {
		return yield(run)
	}
	if !isPlain(run) || !haveOneLength(columns) {
		for _, attempt := range append([]uint64{run.Attempt}, columns.Attempts...) {
			if !yield(&wire.Result{Attempt: attempt, Outcome: messages.Outcome_OUTCOME_FAILED, Error: "the worker reported it in a run of results that is not valid"}) {
				return false
			}
		}
		return true
	}
	more = yield(plainCopy(run))
	for i := 0; more && i < len(columns.Attempts); i++ {
		more = yield(&wire.Result{
			Attempt: columns.Attempts[i], Outcome: run.Outcome, ExitCode: run.ExitCode,
			Reused: run.Reused, Made: valueAt(columns.Made, i), Why: valueAt(columns.Whys, i), CpuNanos: valueAt(columns.CpuNanos, i),
			Value: columns.Values[i], RunningNanos: columns.RunningNanos[i], AgeNanos: columns.AgeNanos[i], PeakMemory: columns.PeakMemory[i],
		})
	}
	return more
}
