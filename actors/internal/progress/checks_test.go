package progress_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func made(bits byte) []byte { return wire.AddMade(nil, []byte{bits}) }

func reused(bits byte) *wire.Result {
	return &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Reused: true, Made: made(bits)}
}

func ranAndMade(bits byte) *wire.Result {
	return &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Why: "in changed", Made: made(bits)}
}

func mustRun() *wire.Result {
	return &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Unstarted: true, Why: "in changed"}
}

func withOutputs(count int64) *messages.Step {
	step := jobs(count)
	step.Cwd, step.Outputs = "/project", []*messages.Output{{Path: "out/{}"}}
	return step
}

func heavy(count int64) *messages.Step {
	step := withOutputs(count)
	step.Needs = &messages.Needs{Gpus: new(1.0)}
	return step
}

func (d *driver) made(step int) []byte {
	record, err := records.StepRecordOf(d.store, workflowID, d.workflow.Plan(), step)
	require.NoError(d.t, err)
	return record.Made
}

func inBothLayouts(t *testing.T, step func() *messages.Step, test func(*driver)) {
	for _, oldServer := range []bool{false, true} {
		d := newDriver(t, step())
		d.oldServer = oldServer
		test(d)
	}
}

func TestSuccessesAreSummedAcrossRetriesAndLeaders(t *testing.T) {
	inBothLayouts(t, func() *messages.Step { return withOutputs(3) }, func(d *driver) {
		halfMade := failure("boom")
		halfMade.Made = made(8)
		d.run(reused(1), halfMade)
		d.changeLeader()
		d.run(ranAndMade(2))
		require.Equal(t, made(1|2), d.made(0))
		d.retry(nil)
		d.run(reused(4))
		require.Equal(t, made(1|2|4), d.made(0))
		require.EqualValues(t, 2, d.seen.status.Reused)
		require.True(t, d.seen.jobs[0][0].Attempts[0].Reused)
		require.Equal(t, "in changed", d.seen.jobs[0][2].Attempts[0].Why)
	})
}

func TestTheOneJobOfAWorkflowIsCountedAsReused(t *testing.T) {
	d := newDriver(t, withOutputs(1))
	d.run(reused(1))
	require.EqualValues(t, 1, d.seen.steps[0].Reused)
}

func TestNoticesAndWhysAreBounded(t *testing.T) {
	d := newDriver(t, withOutputs(2))
	long := strings.Repeat("x", 1<<20)
	for range 2 {
		d.run(&wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Why: long, Notices: slices.Repeat([]string{long}, 50)})
	}
	attempt, notices := d.seen.jobs[0][0].Attempts[0], d.seen.status.Notices
	require.Equal(t, "and 41 more", attempt.Notices[messages.MaxNotices-1])
	require.EqualValues(t, 100, notices.Count)
	require.Len(t, notices.First, messages.MaxNotices)
	for _, text := range slices.Concat(attempt.Notices, notices.First, []string{attempt.Why}) {
		require.LessOrEqual(t, len(text), messages.MaxReason)
	}
}

func TestACheckThatSettlesNothingLeavesNoTrace(t *testing.T) {
	timedOut := &wire.Result{Outcome: messages.Outcome_OUTCOME_TIMED_OUT}
	for _, answer := range []*wire.Result{mustRun(), failure("in is missing"), obstacle(wire.Result_OBSTACLE_DIRECTORY), timedOut} {
		inBothLayouts(t, func() *messages.Step { return heavy(1) }, func(d *driver) {
			require.True(t, d.queue[0].check)
			d.run(answer)
			require.Empty(t, d.seen.jobs[0][0].Attempts)
			require.Equal(t, []queued{{index: 1}}, d.queue)
			require.Empty(t, d.barred)
			d.run(ranAndMade(1))
			require.EqualValues(t, 1, d.seen.jobs[0][0].Attempts[0].Number)
		})
	}
}

func TestACheckFailsItsJobWhereTheJobCouldHaveRun(t *testing.T) {
	d := newDriver(t, heavy(1))
	d.couldRun = true
	d.run(failure("in is missing"))
	require.Equal(t, "in is missing", d.seen.jobs[0][0].Error)
}

func TestALostCheckIsRepeatedAFewTimesAndCostsNoRestart(t *testing.T) {
	d := newDriver(t, heavy(1))
	for range messages.MaxRestarts + 1 {
		require.True(t, d.queue[0].check)
		d.run(loss())
	}
	require.Equal(t, []queued{{index: 1}}, d.queue)
}

func TestANewLeaderChecksAgainAndKnowsARunningCheck(t *testing.T) {
	d := newDriver(t, heavy(1))
	d.run(mustRun())
	d.changeLeader()
	require.True(t, d.queue[0].check)
	check := d.start("a")
	d.changeLeader()
	d.end(check, failure("in is missing"))
	require.Equal(t, []queued{{index: 1}}, d.queue)
}

func TestAJobThatHasRunIsTriedAgainWithoutACheck(t *testing.T) {
	step := heavy(1)
	step.Retries = 1
	d := newDriver(t, step)
	d.run(mustRun(), failure("boom"))
	require.Equal(t, []queued{{index: 1, avoid: "a"}}, d.queue)
}

func TestSubscribersHearOfACheckOnlyIfItSettlesItsJob(t *testing.T) {
	d := newDriver(t, heavy(2))
	d.workflow.Eventful = true
	d.run(mustRun())
	require.Empty(t, d.events)
	check := d.start("a")
	d.end(check, reused(1))
	require.Len(t, d.events, 1)
	require.True(t, d.events[0].Attempt.Reused)

	d.run(failure("boom"))
	d.retry(nil)
	d.workflow.Eventful, d.events = true, nil
	d.run(mustRun())
	require.Empty(t, d.events)
}

func TestEachCommandOfTheCandidatesIsCheckedInTurn(t *testing.T) {
	step := withOutputs(1)
	step.Candidates = []*messages.Candidate{{}, {}, {Run: []string{"other"}}}
	d := newDriver(t, step)
	for _, candidate := range []int32{0, 2} {
		require.True(t, d.queue[0].check)
		check := d.start("a")
		require.Equal(t, candidate, d.workflow.Running()[0].Candidate)
		d.end(check, mustRun())
	}
	require.False(t, d.queue[0].check)
}

func TestOnlyAHeavyStepThatMayBeReusedIsCheckedFirst(t *testing.T) {
	forced, noOutputs := heavy(1), heavy(1)
	forced.Rerun, noOutputs.Outputs = true, nil
	for _, step := range []*messages.Step{withOutputs(1), forced, noOutputs} {
		require.False(t, newDriver(t, step).queue[0].check)
	}
}
