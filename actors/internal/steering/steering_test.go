package steering_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/steering"
	"github.com/muster/muster/messages"
)

func compile(t *testing.T, steps ...*messages.Step) *plan.Plan {
	p, err := plan.Compile(&messages.Workflow{Steps: steps})
	require.NoError(t, err)
	return p
}

func TestAChangeOfAllStepsPassesOverThoseThatCannotTakeIt(t *testing.T) {
	before := compile(t,
		&messages.Step{Run: []string{"a"}, ExpandedEnv: map[string]string{"X": "$HOME"}, Candidates: []*messages.Candidate{{Needs: &messages.Needs{Cpus: new(8.0)}}}},
		&messages.Step{Run: []string{"b"}, Gang: &messages.Gang{Size: 4}},
		&messages.Step{Function: "f"},
	)
	change := &messages.Change{MaxParallel: new(int32(2)), Env: map[string]string{"X": "1"}, Needs: &messages.Needs{Cpus: new(2.0)}}
	after, err := steering.Apply(before, change, []int{0, 1, 2})
	require.NoError(t, err)
	command, gang, function := after.Steps[0], after.Steps[1], after.Steps[2]
	require.Equal(t, []string{"X=1"}, command.Env)
	require.Empty(t, command.ExpandedEnv)
	require.EqualValues(t, 2000, command.Candidates[0].Need.Resources.MilliCpus)
	require.Zero(t, gang.Spec.MaxParallel)
	require.Empty(t, function.Env)
	require.EqualValues(t, 2, function.Spec.MaxParallel)
	require.Empty(t, before.Steps[0].Spec.Env, "others may still use the earlier plan")
}

func TestEachAttemptHasTheRevisionsFromBeforeItsGrant(t *testing.T) {
	p := compile(t, &messages.Step{Run: []string{"a"}, Env: map[string]string{"X": "submitted"}})
	writes := &records.Writes{}
	history := steering.Begin(writes, 1, p.Spec)
	revise := func(value string) {
		change := &messages.Change{Env: map[string]string{"X": value}}
		history.Add(writes, 1, steering.Binding(change), []int{0})
		revised, err := steering.Apply(p, change, []int{0})
		require.NoError(t, err)
		p = revised
	}
	revise("never used")
	revise("second")
	history.Reach(writes, 1, 10)
	history.Reach(writes, 1, 15)
	revise("third")
	history.Reach(writes, 1, 20)
	revise("yet to be used")
	for attempt, want := range map[uint64]string{0: "submitted", 9: "submitted", 10: "second", 19: "second", 20: "third", 99: "third"} {
		step, err := history.StepOf(p.Steps[0], attempt)
		require.NoError(t, err)
		require.Equal(t, []string{"X=" + want}, step.Env, "attempt %d", attempt)
	}
	for range messages.MaxRevisions - 4 {
		require.False(t, history.IsFull())
		history.Add(writes, 1, &messages.Change{}, nil)
	}
	require.True(t, history.IsFull())
}
