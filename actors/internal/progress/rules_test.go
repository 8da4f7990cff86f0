package progress_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type states = []messages.State

func jobs(count int64) *messages.Step {
	return &messages.Step{Run: []string{"work", "{}"}, Each: &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: count}}}}}
}

func oneJob(retries int32) *messages.Step {
	return &messages.Step{Run: []string{"work"}, Retries: retries}
}

func after(parent string) *messages.Step {
	return &messages.Step{Run: []string{"work"}, After: []string{parent}}
}

func printed(output string) *wire.Result {
	value, err := wire.PackValue(wire.ValueBytes, []byte(output), messages.MaxPackedValue)
	if err != nil {
		panic(err)
	}
	return &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Value: value}
}

func failure(text string) *wire.Result {
	return &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: text}
}

func obstacle(kind wire.Result_Obstacle) *wire.Result {
	return &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: "cannot start", Obstacle: kind}
}

func loss() *wire.Result     { return &wire.Result{Outcome: messages.Outcome_OUTCOME_LOST} }
func handBack() *wire.Result { return &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK} }

// start places the first queued job.
func (d *driver) start(worker string) attempt {
	require.NotEmpty(d.t, d.queue, "no job is ready")
	return d.place(d.queue[0], worker)[0]
}

func (d *driver) end(a attempt, result *wire.Result) {
	require.True(d.t, d.report(a, result))
	d.commit()
}

// run gives each result to the first queued job.
func (d *driver) run(results ...*wire.Result) {
	for _, result := range results {
		d.end(d.start("a"), result)
	}
}

// finishAll has everything succeed that runs or comes to wait.
func (d *driver) finishAll() {
	for turns := 0; len(d.queue)+len(d.attempts()) > 0; turns++ {
		require.Less(d.t, turns, 1000, "the workflow does not end")
		if len(d.queue) > 0 {
			d.start("a")
		}
		d.end(d.attempts()[0], printed("x\n"))
	}
}

func TestAJobFailsWhenItsRetriesAreUsedUp(t *testing.T) {
	d := newDriver(t, oneJob(2))
	d.run(failure("first"), failure("second"))
	require.Equal(t, "a", d.queue[0].avoid, "P10: a retry prefers another worker")
	d.run(failure("third"))
	require.Equal(t, `step "s0" failed: third`, d.seen.status.Reason)
	require.Len(t, d.seen.jobs[0][0].Attempts, 3)
}

func TestLossesHaveABudgetOfTheirOwnAndDrainingCostsNothing(t *testing.T) { // H11
	d := newDriver(t, oneJob(1))
	for range 5 {
		d.run(loss(), handBack(), handBack())
		d.changeLeader()
	}
	d.run(failure("boom"))
	require.Equal(t, states{waiting}, d.seen.states(0))
	d.run(loss())
	require.Equal(t, states{failed}, d.seen.states(0))
	require.Equal(t, "it lost its worker 6 times, and a job restarts at most 5 times", d.seen.jobs[0][0].Error)
}

func TestOneLossIsChargedOnceAndTheLastLossesOfAJobAreItsOwn(t *testing.T) { // H11
	d := newDriver(t, oneJob(0))
	for losses := 1; losses <= 5; losses++ {
		a := d.start("a")
		d.end(a, loss())
		require.False(t, d.report(a, loss()))
		require.Equal(t, losses >= 4, d.queue[0].alone)
	}
}

func TestAJobSentAheadWaitsUntilItsTurnAndIsNotChargedForALoss(t *testing.T) { // H11
	d := newDriver(t, jobs(3))
	first := d.start("a")
	d.sendAhead(d.queue[0], first)
	d.sendAhead(d.queue[0], first)
	require.Equal(t, states{running, waiting, waiting}, d.seen.states(0))
	d.end(first, printed(""))
	require.Equal(t, states{succeeded, running, waiting}, d.seen.states(0))
	for _, a := range d.attempts() {
		d.end(a, loss())
	}
	require.Len(t, d.seen.jobs[0][1].Attempts, 1)
	require.Empty(t, d.seen.jobs[0][2].Attempts)
}

func TestAFailureSkipsWhatFollowsWithTheFirstCauseButNotWhatRunsAfterAnyOutcome(t *testing.T) {
	cleanUp := &messages.Step{Run: []string{"work"}, AfterAny: []string{"s2"}}
	d := newDriver(t, oneJob(0), after("s0"), after("s1"), cleanUp)
	d.run(failure("boom"), printed(""))
	require.Equal(t, skipped, d.seen.steps[2].State)
	require.Equal(t, `step "s0" failed: boom`, d.seen.steps[2].Reason)
	require.Equal(t, succeeded, d.seen.steps[3].State)
	require.Equal(t, failed, d.seen.status.State)
}

func TestMaxFailsSkipsTheJobsThatWaitAndLetsTheOthersEnd(t *testing.T) {
	step := jobs(5)
	step.MaxFails = 2
	d := newDriver(t, step)
	slow := d.start("a")
	d.run(failure("boom"), failure("boom"))
	d.end(slow, printed(""))
	require.Equal(t, states{succeeded, failed, failed, skipped, skipped}, d.seen.states(0))
}

func TestACancelledWorkflowTurnsDownLateGrantsAndEndsWithItsLastJob(t *testing.T) {
	d := newDriver(t, jobs(2), after("s0"))
	a := d.start("a")
	require.True(t, d.cancel())
	require.Empty(t, d.place(d.queue[0], "a"))
	require.Equal(t, states{running, cancelled}, d.seen.states(0))
	require.Nil(t, d.seen.status.EndedAt)
	d.end(a, loss())
	require.Equal(t, states{cancelled, cancelled}, d.seen.states(0))
	require.NotNil(t, d.seen.status.EndedAt)
	require.False(t, d.cancel())
}

func TestARetryRunsOnlyWhatDidNotSucceedWithTheNewNeeds(t *testing.T) {
	d := newDriver(t, jobs(3), after("s0"))
	d.run(printed(""), failure("boom"), printed(""))
	require.EqualValues(t, 2, d.retry(&messages.Needs{Cpus: new(4.0)}))
	d.changeLeader()
	require.EqualValues(t, 4000, d.step(0).Candidates[0].Need.Resources.MilliCpus)
	require.EqualValues(t, 1000, d.step(1).Candidates[0].Need.Resources.MilliCpus)
	require.Equal(t, states{succeeded, waiting, succeeded}, d.seen.states(0))
	d.run(printed(""), printed(""))
	require.Equal(t, succeeded, d.seen.status.State)
	require.Len(t, d.seen.jobs[0][1].Attempts, 2)
}

func TestItemsComeOnceFromTheResultsThatWereAccepted(t *testing.T) {
	d := newDriver(t, oneJob(0), &messages.Step{Run: []string{"work", "{}"}, Each: &messages.Each{From: "s0"}})
	lost := d.start("a")
	d.end(lost, loss())
	d.run(printed("x\ny\n"))
	require.False(t, d.report(lost, printed("late\n")))
	d.changeLeader()
	var items []string
	for _, job := range d.seen.jobs[1] {
		items = append(items, job.Params[0].Value)
	}
	require.Equal(t, []string{"x", "y"}, items)
}

func TestACheckpointOutlivesALossButNotSuccess(t *testing.T) {
	d := newDriver(t, oneJob(0))
	a := d.start("a")
	require.True(t, d.checkpoint(a, "half"))
	d.end(a, loss())
	require.False(t, d.checkpoint(a, "late"))
	d.changeLeader()
	require.Equal(t, "half", d.savedCheckpoint(a))
	d.run(printed(""))
	require.Empty(t, d.savedCheckpoint(a))
}

func TestAFailureToStartBarsTheWorkerAndCostsNothingUntilTheLastResort(t *testing.T) {
	d := newDriver(t, oneJob(0))
	d.end(d.start("a"), obstacle(wire.Result_OBSTACLE_PROGRAM))
	require.Equal(t, []string{"a"}, d.barred[0])
	d.lastResort = true
	d.end(d.start("b"), obstacle(wire.Result_OBSTACLE_PROGRAM))
	require.Equal(t, "cannot start (tried on a, b)", d.seen.jobs[0][0].Error)
	d.retry(nil)
	require.Empty(t, d.barred)
}

func TestAGangFailsWithItsFirstCauseAndStartsWholeOnARetry(t *testing.T) { // G1
	d := newDriver(t, &messages.Step{Run: []string{"train"}, Gang: &messages.Gang{Size: 3}})
	members := d.place(d.queue[0], "a")
	d.end(members[1], failure("boom"))
	d.end(members[0], failure("the peer has gone"))
	d.end(members[2], failure("the peer has gone"))
	require.Equal(t, states{cancelled, failed, cancelled}, d.seen.states(0))
	require.Contains(t, d.seen.status.Reason, "rank 1 failed: boom")
	d.retry(nil)
	require.Len(t, d.place(d.queue[0], "a"), 3)
}

func TestAWorkflowAfterOthersStartsNothingUntilItBeginsAndCanBeSkipped(t *testing.T) {
	d := submit(t, &messages.Workflow{Steps: []*messages.Step{jobs(2)}, After: []int64{3, 2, 3}})
	require.Equal(t, []int64{2, 3}, d.workflow.Upstream())
	require.Empty(t, d.queue)
	d.workflow.Skip("workflow 2 failed")
	d.commit()
	require.Equal(t, failed, d.seen.status.State)
	require.Equal(t, states{skipped, skipped}, d.seen.states(0))
	d.retry(nil)
	d.start("a")
	require.Empty(t, d.workflow.Upstream(), "they must have succeeded, and may be forgotten by now")
}

func TestAnAbandonedWorkflowEndsAtOnce(t *testing.T) {
	d := newDriver(t, jobs(2))
	d.start("a")
	d.workflow.Abandon(now, "it keeps panicking")
	d.commit()
	require.Equal(t, failed, d.seen.status.State)
	require.Equal(t, states{cancelled, cancelled}, d.seen.states(0))
}

func TestWhatAWorkerReportsIsCutToItsLimits(t *testing.T) {
	d := newDriver(t, oneJob(0))
	result := failure(strings.Repeat("e", 1<<16))
	result.Leftovers = strings.Split("abcdefghijklmnop", "")
	d.run(result)
	require.LessOrEqual(t, len(d.seen.jobs[0][0].Error), messages.MaxReason)
	require.Len(t, d.seen.status.Leftovers.Programs, messages.MaxLeftovers)
}

func TestAGangCancelledBeforeItStartsGivesItsPlacesBack(t *testing.T) { // G1
	d := newDriver(t, &messages.Step{Run: []string{"train"}, Gang: &messages.Gang{Size: 3}})
	require.True(t, d.reserveGang(d.queue[0], "a"))
	require.Len(t, d.bookedAttempts(), 3)
	d.cancel()
	d.commit()
	require.Empty(t, d.bookedAttempts())
}
