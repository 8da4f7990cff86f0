package testkit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/testkit/internal/shrink"
)

// These bound the search for the faults that matter, so that a slow scenario's failure is still reported soon.
const (
	maxShrinkRuns  = 300
	maxShrinkSteps = 10_000_000
)

// result is how one run ended.
type result struct {
	trial
	// failure is empty if the run passed.
	failure string
	at      time.Duration
	trace   trace
	faults  []fault
	// realTime is the first sign that something in it went by real time.
	realTime string
	// hung says that it never ended, so that nothing but its failure is known.
	hung bool
}

func (r *result) realTimeAdvice() string {
	return fmt.Sprintf("testkit: in seed %d, %s. Only the testkit's own clock is virtual here; use testkit.Check to make all of Go's time virtual.", r.seed, r.realTime)
}

var digits = regexp.MustCompile(`[0-9]+`)

// failsLike reports whether two runs failed at the same assertion or promise. Ids and times may differ.
func (r *result) failsLike(other *result) bool {
	gist := func(failure string) string {
		line, _, _ := strings.Cut(strings.TrimSpace(failure), "\n")
		if strings.HasPrefix(line, "Error Trace:") {
			// This is how testify gives the file and the line.
			return line
		}
		return digits.ReplaceAllString(line, "")
	}
	return r.failure != "" && gist(r.failure) == gist(other.failure)
}

// report tells of a run that has failed: what happened, whether it replays, and which faults it needs. test is nil
// outside a test.
func report(failed *result, run func(trial) *result, test TB) string {
	if failed.hung {
		return fmt.Sprintf("seed %d hangs: %s%s", failed.seed, failed.failure, replayLine(failed.trial, test))
	}
	text := fmt.Sprintf("%s\nseed %d failed at %s: %s%s", &failed.trace, failed.seed, failed.at, failed.failure, replayLine(failed.trial, test))
	replay := run(trial{seed: failed.seed, only: failed.only})
	if doubt := doubtAbout(failed, replay); doubt != "" {
		return text + "\n\n" + doubt
	}
	if len(failed.faults) == 0 {
		return text
	}
	smallest := withFewestFaults(failed, run)
	return text + "\n\n" + shortStory(smallest, len(failed.faults)) + replayLine(smallest.trial, test)
}

func replayLine(t trial, test TB) string {
	switch {
	case test != nil:
		return fmt.Sprintf("\n\nreplay: %s go test -run '%s'", t.variables(), runPattern(test.Name()))
	case t.only != nil:
		return "\n\nreplay: " + t.variables()
	}
	return ""
}

// doubtAbout gives "" if the replay did what the run did.
func doubtAbout(failed, replay *result) string {
	const causes = "Something other than the seed decides it, such as a variable that outlives the scenario, the order of a map, " +
		"a global source of chance, real time, or goroutines that race."
	outcome := "failed"
	if replay.failure == "" {
		outcome = "passed"
	}
	switch {
	case replay.trace.hash != failed.trace.hash && !replay.hung:
		return fmt.Sprintf("This failure does not replay: run again alone, the seed took other steps, and %s. %s\n%s", outcome, failed.trace.difference(&replay.trace), causes)
	case replay.failure == "":
		return "This failure does not replay: run again alone, the seed delivered messages of the same types in the same order, and passed.\n" + causes
	}
	return ""
}

// withFewestFaults drops faults from a run for as long as it fails in the same way.
func withFewestFaults(failed *result, run func(trial) *result) *result {
	var numbers []int
	for _, f := range failed.faults {
		numbers = append(numbers, f.number)
	}
	slices.Sort(numbers)
	smallest, runs, steps := failed, 0, failed.trace.steps
	shrink.Smallest(numbers, func(kept []int) bool {
		if runs >= maxShrinkRuns || steps >= maxShrinkSteps {
			return false
		}
		// An empty list must not be nil, which would keep every fault.
		r := run(trial{seed: failed.seed, only: append([]int{}, kept...)})
		runs++
		steps += r.trace.steps
		if !r.failsLike(failed) {
			return false
		}
		smallest = r
		return true
	})
	return smallest
}

func shortStory(smallest *result, faults int) string {
	if len(smallest.faults) == 0 {
		return fmt.Sprintf("It fails with none of its %d faults too, at %s.", faults, inSeconds(smallest.at))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "It fails with %d of its %d faults:", len(smallest.faults), faults)
	for _, f := range smallest.faults {
		fmt.Fprintf(&out, "\n  at %s %s", inSeconds(f.at), f.story)
	}
	fmt.Fprintf(&out, "\n  at %s the run fails", inSeconds(smallest.at))
	return out.String()
}
