package blame

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var start = time.Unix(1e9, 0)

func TestOnlyPanicsInARowConvictAndOnlyForAWhile(t *testing.T) {
	var ledger Ledger
	worker, now := Culprit{Worker: "w1"}, start
	for _, pause := range []time.Duration{0, memory, memory + 1, memory} {
		now = now.Add(pause)
		ledger.Charge(now, worker, "boom")
		require.Empty(t, ledger.Verdict(now, worker))
	}
	ledger.Charge(now, worker, "bang")
	require.Equal(t, "panicked 3 times, last with: bang", ledger.Verdict(now, worker))
	require.Empty(t, ledger.Verdict(now, Culprit{Worker: "w2"}))
	require.Empty(t, ledger.Verdict(now.Add(Sentence), worker))
}

// rebuildUntilSettled plays a leader whose builds panic as told, and gives the workflows that it failed.
func rebuildUntilSettled(t *testing.T, ledger *Ledger, workflows int64, panics func(build int, trial *Trial, failed map[int64]bool) bool) map[int64]bool {
	now, failed := start, map[int64]bool{}
	for build := 0; ledger.GaveUp() == nil; build++ {
		require.Less(t, build, 1000, "it rebuilds for ever")
		var live []int64
		for id := int64(1); id <= workflows; id++ {
			if ledger.Verdict(now, Culprit{Workflow: id}) != "" {
				failed[id] = true
			}
			if !failed[id] {
				live = append(live, id)
			}
		}
		trial := ledger.Begin(now, live)
		if panics(build, trial, failed) {
			ledger.Charge(now, Culprit{}, "boom")
			continue
		}
		now = now.Add(trialTime)
		if !ledger.Passed(now) {
			break
		}
	}
	return failed
}

func TestASearchFindsEveryGuiltyWorkflowAndNoOther(t *testing.T) {
	for workflows := int64(1); workflows <= 9; workflows++ {
		for first := int64(1); first <= workflows; first++ {
			for second := first; second <= workflows; second++ {
				var ledger Ledger
				failed := rebuildUntilSettled(t, &ledger, workflows, func(_ int, trial *Trial, failed map[int64]bool) bool {
					return !failed[first] && !trial.HoldsBack(first) || !failed[second] && !trial.HoldsBack(second)
				})
				require.Equal(t, map[int64]bool{first: true, second: true}, failed)
				require.NoError(t, ledger.GaveUp())
			}
		}
	}
}

func TestPanicsOfNoWorkflowFailNone(t *testing.T) {
	for name, test := range map[string]struct {
		panics  func(build int, trial *Trial) bool
		givesUp bool
	}{
		"always":                 {func(int, *Trial) bool { return true }, true},
		"for a while":            {func(build int, _ *Trial) bool { return build < 8 }, false},
		"whenever all are tried": {func(_ int, trial *Trial) bool { return trial == nil }, true},
	} {
		var ledger Ledger
		failed := rebuildUntilSettled(t, &ledger, 5, func(build int, trial *Trial, _ map[int64]bool) bool { return test.panics(build, trial) })
		require.Empty(t, failed, name)
		require.Equal(t, test.givesUp, ledger.GaveUp() != nil, name)
	}
}

func TestPanicsThatOutlastAConvictionCountAsUnexplained(t *testing.T) {
	var ledger Ledger
	for range 2*maxPanics + maxIdlePanics {
		require.NoError(t, ledger.GaveUp())
		ledger.Charge(start, Culprit{Worker: "w1"}, "boom")
	}
	require.ErrorContains(t, ledger.GaveUp(), "boom")
}
