package placement_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/messages"
)

const quick = 10 * time.Microsecond

func withFunctions(w *worker) { w.Info.Functions = []string{"f", "g"} }

// prove has a workflow of one job run on each worker of one core, and end. The pool must be idle.
func (d *driver) prove(spec *messages.Step, takes time.Duration) {
	d.submit(int64(len(d.workers)), spec).takes = takes
	d.finish(d.settle()...)
}

// singly submits workflows of one quick job.
func (d *driver) singly(workflows int, name string) (steps []*step) {
	for range workflows {
		s := d.submit(1, function(name))
		s.takes = quick
		steps = append(steps, s)
	}
	return steps
}

func stepsOf(jobs []*job) (steps []*step) {
	for _, j := range jobs {
		steps = append(steps, j.step)
	}
	return steps
}

func withOneQuickSlot(t *testing.T, changes ...func(*placement.Settings)) *driver {
	d := newDriver(t, changes...)
	d.join("a", 1, withFunctions)
	d.prove(function("f"), quick)
	return d
}

func bothShares(t *testing.T, test func(*testing.T, func(*placement.Settings))) {
	t.Run("fair", func(t *testing.T) { test(t, func(*placement.Settings) {}) })
	t.Run("fifo", func(t *testing.T) { test(t, firstCome) })
}

func TestWorkflowsOfOneQuickFunctionQueueInASlotInTheirOrder(t *testing.T) {
	bothShares(t, func(t *testing.T, share func(*placement.Settings)) {
		d := withOneQuickSlot(t, share)
		steps := d.singly(100, "f")
		require.Equal(t, steps, stepsOf(d.settle()))
		reason, _ := d.why(steps[7])
		require.Equal(t, `was sent ahead to worker "a", where it waits behind 7 jobs`, reason)

		// The slot outlives the workflow that opened it.
		slot := d.running[0].slot
		d.finish(d.running[:99]...)
		d.singly(1, "f")
		require.Equal(t, slot, d.next().slot)
	})
}

func TestWhyNamesAWorkerThatWasSentJobsAheadAndIsNotConnected(t *testing.T) {
	d := withOneQuickSlot(t)
	steps := d.singly(3, "f")
	d.settle()
	d.workers[0].Linked = false
	d.report(d.workers[0])
	// The last job is at first behind two others, and in the end alone in the slot.
	for range 3 {
		reason, _ := d.why(steps[2])
		require.Equal(t, `was sent ahead to worker "a", which is not connected`, reason)
		d.finish(d.running[0])
	}
}

func TestASlotHoldsAboutFortyMillisecondsOfWork(t *testing.T) {
	for takes, want := range map[time.Duration]int{quick: 512, time.Millisecond: 41, 100 * time.Millisecond: 1, time.Second: 0} {
		d := newDriver(t)
		d.join("a", 1, withFunctions)
		d.prove(function("f"), takes)
		d.submit(10_000, function("f"))
		d.pass()
		require.Len(t, d.sentAhead(), want, takes)
		require.LessOrEqual(t, len(d.lastGrants), 2, "they are one run")
	}
}

func TestSlotsAreFilledEvenly(t *testing.T) {
	d := newDriver(t)
	a, b := d.join("a", 1, withFunctions), d.join("b", 1, withFunctions)
	d.prove(function("f"), quick)
	for range 20 {
		d.singly(1, "f")
		d.settle()
	}
	require.Len(t, d.jobsOn(a), 10)
	require.Len(t, d.jobsOn(b), 10)
}

func TestQuickFunctionsShareASlotOnlyWhereEachHasSucceeded(t *testing.T) {
	d := withOneQuickSlot(t)
	d.singly(1, "f")
	d.singly(1, "g")
	d.finish(d.next())
	d.finish(d.next())
	d.singly(1, "f")
	d.singly(1, "g")
	require.Len(t, d.settle(), 2)

	d.end(d.running[0], messages.Outcome_OUTCOME_FAILED)
	d.singly(1, "f")
	require.Empty(t, d.settle(), "it has failed since")
}

func TestAWorkerThatRestartsMustProveItsFunctionsAgain(t *testing.T) {
	d := withOneQuickSlot(t)
	w := d.workers[0]
	w.Info = &messages.WorkerInfo{Name: "a", Instance: 2, Slots: 1, Capacity: w.Info.Capacity, Functions: w.Info.Functions}
	d.report(w)
	d.singly(5, "f")
	d.next()
}

func TestWhatIsKnownOfAFunctionGivesWayToAStepsEstimateAndLimits(t *testing.T) {
	long, limited, careful, larger := estimated(1, time.Hour), function("f"), function("f"), function("f")
	long.Run, long.Function = nil, "f"
	limited.MaxParallel = 1
	careful.MaxFails = 1
	larger.Needs = &messages.Needs{Cpus: new(0.5)}
	for _, spec := range []*messages.Step{long, limited, careful, larger} {
		d := withOneQuickSlot(t)
		d.singly(1, "f")
		d.submit(1, spec)
		d.next()
	}
}

func TestCommandsAreSentAheadOnlyBehindTheirOwnStep(t *testing.T) {
	d := newDriver(t, firstCome)
	d.join("a", 1)
	first := d.submit(20, command(1))
	first.takes = quick
	d.finish(d.next())
	d.submit(20, command(1))
	require.Equal(t, slices.Repeat([]*step{first}, 19), stepsOf(d.settle()))
}

func TestAStepAtMaxParallelSendsAheadToItsOwnSlots(t *testing.T) {
	d := newDriver(t)
	d.join("a", 4)
	spec := command(1)
	spec.MaxParallel = 1
	d.submit(1000, spec).takes = quick
	d.finish(d.next())
	d.rest()
	require.Greater(t, len(d.sentAhead()), 100)
}

func TestAWorkflowThatHoldsLessTakesTheSlotFromJobsSentAhead(t *testing.T) { // P7
	d := withOneQuickSlot(t)
	d.submit(10_000, function("f"))
	d.settle()
	impossible := d.submit(1, command(2))
	d.rest()
	require.NotEmpty(t, d.sentAhead(), "a job that could not use the slot changes nothing")
	d.withdraw(impossible)

	other := d.submit(1, command(1))
	d.rest()
	require.Empty(t, d.sentAhead())
	d.finish(d.running...)
	require.Same(t, other, d.next().step)
}

func TestAnUrgentStepTakesTheSlotFromJobsSentAhead(t *testing.T) { // P6
	d := withOneQuickSlot(t)
	urgent := function("f")
	urgent.Priority = 1
	steps := d.compile(function("f"), urgent)
	d.offer(steps[0], 100)
	d.settle()
	d.finish(d.running[0])
	d.offer(steps[1], 1)
	d.rest()
	d.finish(d.running[0])
	d.settle()
	require.Same(t, steps[1], d.running[0].step)
}

func TestOtherWorkWaitsOnlyForTheWorkflowsThatCameBeforeIt(t *testing.T) { // P7
	bothShares(t, func(t *testing.T, share func(*placement.Settings)) {
		d := withOneQuickSlot(t, share)
		before := d.singly(10, "f")
		d.settle()
		other := d.submit(1, command(1))
		d.singly(10, "f")
		d.rest()
		require.Equal(t, before, stepsOf(d.running))
		d.finish(d.running...)
		require.Same(t, other, d.next().step)
	})
}

// finishOn has a worker run so many jobs, one after another, and gives their steps.
func (d *driver) finishOn(w *worker, jobs int) (ran []*step) {
	for range jobs {
		d.rest()
		j := d.jobsOn(w)[0]
		ran = append(ran, j.step)
		d.finish(j)
	}
	return ran
}

func TestJobsBehindASlowOneMoveToAFreeSlotAndKeepTheirTurn(t *testing.T) {
	bothShares(t, func(t *testing.T, share func(*placement.Settings)) {
		d := withOneQuickSlot(t, share)
		steps := d.singly(5, "f")
		d.settle()
		d.now = d.now.Add(100 * time.Millisecond)
		free := d.join("b", 1, withFunctions)
		require.Equal(t, steps[1:], d.finishOn(free, 4))
	})
}

func TestJobsLeaveAStalledSlotAndKeepTheirTurn(t *testing.T) {
	bothShares(t, func(t *testing.T, share func(*placement.Settings)) {
		d := withOneQuickSlot(t, share)
		steps := d.singly(5, "f")
		d.settle()
		d.now = d.now.Add(time.Second)
		later := d.singly(1, "f")
		require.Empty(t, d.settle(), "a slot that is held up gets no more")
		require.Empty(t, d.sentAhead())
		free := d.join("b", 1, withFunctions)
		require.Equal(t, slices.Concat(steps[1:], later), d.finishOn(free, 5))
	})
}

func TestAStalledSlotRecallsNoStepThatHasJobsInOtherSlots(t *testing.T) {
	d := newDriver(t)
	d.join("a", 2, withFunctions)
	d.prove(function("f"), quick)
	d.submit(100, function("f")).takes = quick
	d.settle()
	ahead := len(d.sentAhead())
	require.Positive(t, ahead)
	d.now = d.now.Add(time.Second)
	d.settle()
	require.Len(t, d.sentAhead(), ahead)
}

func TestJobsThatWaitedOnALostWorkerGetSlotsOfTheirOwn(t *testing.T) { // H11
	d := withOneQuickSlot(t)
	d.singly(5, "f")
	d.settle()
	d.lose(d.workers[0])
	d.join("b", 1, withFunctions)
	for range 5 {
		d.finish(d.next())
	}
}

func TestALargeJobIsNotStarvedByAStreamOfQuickWorkflows(t *testing.T) { // P9
	d := newDriver(t)
	d.join("a", 3, withFunctions)
	d.prove(function("f"), quick)
	// The large job's workflow always holds more than those of the stream.
	steps := d.compile(command(1), command(2))
	d.offer(steps[0], 1)
	d.singly(4, "f")
	d.settle()
	d.offer(steps[1], 1)
	for turns := 0; steps[1].waiting() > 0; turns++ {
		require.Less(t, turns, 300)
		d.singly(1, "f")
		d.finish(only(leading(d.running), func(j *job) bool { return j.step.IsFunction() })[0])
		d.settle()
	}
}

func TestANewLeaderKeepsASharedSlotBookedUntilItsLastJobHasEnded(t *testing.T) {
	d := withOneQuickSlot(t)
	d.singly(5, "f")
	d.settle()
	d.changeLeader()
	later := d.singly(1, "f")
	for len(d.running) > 0 {
		require.Empty(t, d.settle())
		d.finish(d.running[0])
		checkUsageIsExact(d)
	}
	require.Same(t, later[0], d.next().step)
}
