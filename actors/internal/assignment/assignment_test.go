package assignment_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/assignment"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func compiled(t *testing.T, step *messages.Step) *plan.Step {
	step.Name = "step"
	step.Each = &messages.Each{Sources: []*messages.Source{{Values: []string{"a", "b", "c"}}}}
	p, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{step}})
	require.NoError(t, err)
	return p.Steps[0]
}

// attemptAt gives the first attempt of a job, in a slot of its own.
func attemptAt(step *plan.Step, index int64) *progress.Attempt {
	id := uint64(100 + index)
	place := &wire.Placement{Slot: id, Resources: &messages.Resources{MilliCpus: 1000}}
	return &progress.Attempt{ID: id, Workflow: 1, Step: step, Index: index, Number: 1, Worker: "w", Placement: place}
}

func assign(t *testing.T, attempt *progress.Attempt, item string) *wire.Assignment {
	a, err := assignment.New(attempt, []string{item}, &messages.WorkerInfo{Name: "w"}, assignment.NewFiles(nil))
	require.NoError(t, err)
	return a
}

func TestAFollowerCarriesOnlyItsIndexAndItsCommand(t *testing.T) {
	step := compiled(t, &messages.Step{Run: []string{"echo", "{}"}})
	run := assign(t, attemptAt(step, 1), "a")
	require.Equal(t, []string{"echo", "a"}, run.Args)

	_, err := assignment.AddFollower(run, attemptAt(step, 2), []string{"b"}, assignment.NewFiles(nil))
	require.NoError(t, err)
	_, err = assignment.AddFollower(run, attemptAt(step, 3), []string{strings.Repeat("c", messages.MaxCommand)}, assignment.NewFiles(nil))
	require.ErrorContains(t, err, "over the limit")

	require.Equal(t, []int64{2}, run.Followers.Indexes, "a follower that is refused leaves no trace")
	require.Len(t, run.Followers.Commands, 1)
	require.Equal(t, []string{"echo", "b"}, run.Followers.Commands[0].Args)
}

func TestOnlyAlikeNeighboursTravelAsARun(t *testing.T) {
	step := compiled(t, &messages.Step{Run: []string{"echo", "{}"}})
	first := attemptAt(step, 1)
	run := assign(t, first, "a")
	require.True(t, assignment.CanFollow(run, first, attemptAt(step, 2)))
	for name, change := range map[string]func(*progress.Attempt){
		"a gap in the ids":  func(a *progress.Attempt) { a.ID++; a.Placement.Slot++ },
		"another workflow":  func(a *progress.Attempt) { a.Workflow++ },
		"another candidate": func(a *progress.Attempt) { a.Candidate++ },
		"a retry":           func(a *progress.Attempt) { a.Number++ },
		"a stranger's slot": func(a *progress.Attempt) { a.Placement.Slot = 7 },
		"other resources":   func(a *progress.Attempt) { a.Placement.Resources.Memory++ },
	} {
		next := attemptAt(step, 2)
		change(next)
		require.False(t, assignment.CanFollow(run, first, next), name)
	}
}

func TestWhichResidentJobsShareAProgram(t *testing.T) {
	shares := func(group string, change func(*progress.Attempt)) bool {
		step := compiled(t, &messages.Step{Run: []string{"serve"}, Resident: true, ResidentGroup: group})
		other := attemptAt(step, 2)
		change(other)
		return string(assign(t, attemptAt(step, 1), "a").Program) == string(assign(t, other, "b").Program)
	}
	for name, c := range map[string]struct {
		change          func(*progress.Attempt)
		alone, inAGroup bool
	}{
		"another job":      {func(*progress.Attempt) {}, true, true},
		"another workflow": {func(a *progress.Attempt) { a.Workflow++ }, false, true},
		"a revival":        {func(a *progress.Attempt) { a.Revival++ }, false, true},
		"another user":     {func(a *progress.Attempt) { a.Submitter = "ann" }, false, false},
		"other resources":  {func(a *progress.Attempt) { a.Placement.Resources.Memory++ }, false, false},
	} {
		require.Equal(t, c.alone, shares("", c.change), name)
		require.Equal(t, c.inAGroup, shares("group", c.change), name)
	}
}
