package placement_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/messages"
)

func command(cpus float64) *messages.Step {
	return &messages.Step{Run: []string{"work"}, Needs: &messages.Needs{Cpus: &cpus}}
}

func function(name string) *messages.Step { return &messages.Step{Function: name} }

func estimated(cpus float64, estimate time.Duration) *messages.Step {
	spec := command(cpus)
	spec.Estimate = durationpb.New(estimate)
	return spec
}

func onGPUs(gpus float64) *messages.Step {
	spec := command(0)
	spec.Needs.Gpus = &gpus
	return spec
}

func withGPUs(ids ...string) func(*worker) { return func(w *worker) { w.Info.Capacity.GpuIds = ids } }

func firstCome(s *placement.Settings) { s.FIFO = true }

// fail has a job fail and wait for its retry.
func (d *driver) fail(j *job) {
	d.end(j, messages.Outcome_OUTCOME_FAILED)
	d.offerAgain(j, retry{avoid: j.worker.Info.Name})
}

// next settles, and gives the one job that this must place.
func (d *driver) next() *job {
	placed := d.settle()
	require.Len(d.t, placed, 1)
	return placed[0]
}

// order gives the steps of the next jobs to run on a pool with room for one.
func (d *driver) order(jobs int) (steps []*step) {
	for range jobs {
		j := d.next()
		steps = append(steps, j.step)
		d.finish(j)
	}
	return steps
}

// churn ends the jobs of a stream one at a time until another step starts, and reports whether it did.
func (d *driver) churn(stream, waiter *step, turns int) bool {
	for range turns {
		d.finish(d.jobsOf(stream)[0])
		d.settle()
		if waiter.waiting() == 0 {
			return true
		}
	}
	return false
}

func TestNoJobWaitsForATick(t *testing.T) { // P1
	d := newDriver(t)
	d.submit(3, command(1))
	require.Empty(t, d.settle())
	d.join("a", 1)
	d.finish(d.next())
	d.next()
	d.join("b", 1)
	d.next()
}

func TestAJobIsPlacedOnceByTheFirstCandidateThatFits(t *testing.T) { // P2
	d := newDriver(t)
	d.join("a", 8, withGPUs("0"))
	spec := command(1)
	spec.Candidates = []*messages.Candidate{{Needs: &messages.Needs{Gpus: new(1.0)}}, {Needs: &messages.Needs{Cpus: new(2.0)}}}
	d.submit(2, spec)
	placed := d.settle()
	require.Len(t, placed, 2)
	require.Equal(t, []int{0, 1}, []int{placed[0].candidate, placed[1].candidate})
	d.finish(placed...)
	require.Empty(t, d.settle())
}

func TestAWorkerLoadedByOtherProgramsIsSkippedButNotOneFullOfOurJobs(t *testing.T) { // P3
	d := newDriver(t)
	w := d.join("a", 2, func(w *worker) { w.Quality = 0.29 })
	d.submit(2, command(1))
	require.Empty(t, d.settle())
	require.True(t, d.status(w).BelowMinQuality)
	w.Quality = 0.3
	d.report(w)
	require.Len(t, d.settle(), 2)
	require.Equal(t, 0.3, d.status(w).Quality)
}

func TestAWorkerThatAloneFailsIsSkippedAndRecoversByItself(t *testing.T) { // P3
	d := newDriver(t)
	d.join("good", 1)
	bad := d.join("bad", 1)
	d.wait(time.Second)
	d.submit(100, command(1))
	d.settle()
	for failures := 0; len(d.jobsOn(bad)) > 0; failures++ {
		require.Less(t, failures, 10)
		d.end(d.jobsOn(bad)[0], messages.Outcome_OUTCOME_FAILED)
		d.settle()
	}
	require.True(t, d.status(bad).BelowMinQuality)
	d.wait(time.Minute)
	require.Same(t, bad, d.next().worker)
}

func TestFailuresThatAllWorkersShareCostNoQuality(t *testing.T) { // P3
	d := newDriver(t)
	a, b := d.join("a", 1), d.join("b", 1)
	d.submit(100, command(1))
	for range 10 {
		for _, j := range d.settle() {
			d.end(j, messages.Outcome_OUTCOME_FAILED)
		}
	}
	require.Equal(t, []float64{1, 1}, []float64{d.status(a).Quality, d.status(b).Quality})
}

func TestAWorkerIsSkippedForTheAssignmentWait(t *testing.T) { // P4
	d := newDriver(t, func(s *placement.Settings) { s.AssignmentWait = 12 * time.Second })
	d.join("a", 4)
	d.submit(4, command(1))
	d.next()
	require.Equal(t, d.now.Add(12*time.Second), d.wake)
	d.wait(11 * time.Second)
	require.Empty(t, d.settle())
	d.now = d.wake
	d.next()
}

func TestWorkersAreShuffledWithinGroupsOfQuality(t *testing.T) { // P5
	for _, groups := range [][]int{{3}, {2, 2}, {3, 3, 1}, {4, 4, 4, 4}, {20, 20, 20, 20, 20}} {
		d := newDriver(t)
		for _, size := range groups {
			for range size {
				d.join(fmt.Sprint("w", len(d.workers)), 1, func(w *worker) { w.Quality = 1 - float64(len(d.workers))/200 })
			}
		}
		// A group ends wherever the workers so far were, in every pass, exactly the best ones.
		crossed := make([]bool, len(d.workers))
		for range 12 {
			d.submit(int64(len(d.workers)), command(1))
			worst := 0
			for turn, j := range d.settle() {
				worst = max(worst, slices.Index(d.workers, j.worker))
				crossed[turn] = crossed[turn] || worst > turn
			}
			d.finish(d.running...)
		}
		var found []int
		for len(crossed) > 0 {
			size := slices.Index(crossed, false) + 1
			found = append(found, size)
			crossed = crossed[size:]
		}
		require.Equal(t, groups, found)
	}
}

func TestEachWorkerGetsOneJobBeforeAnyGetsTwo(t *testing.T) { // P6
	d := newDriver(t)
	workers := []*worker{d.join("a", 8), d.join("b", 8), d.join("c", 2)}
	d.submit(8, command(1))
	d.settle()
	for i, want := range []int{3, 3, 2} {
		require.Len(t, d.jobsOn(workers[i]), want)
	}
}

func TestEachWorkerGetsOneRunFromEachWorkflow(t *testing.T) { // P6, P7
	d := newDriver(t)
	d.join("a", 8)
	d.join("b", 8)
	steps := []*step{d.submit(100, command(1)), d.submit(100, command(1)), d.submit(2, command(1))}
	placed, _ := d.pass()
	require.Len(t, placed, 16)
	require.LessOrEqual(t, len(d.lastGrants), 6)
	for i, want := range []int{7, 7, 2} {
		require.Len(t, d.jobsOf(steps[i]), want)
	}

	// The slots of a run come free one by one.
	d.finish(d.jobsOf(steps[0])[3])
	require.Same(t, steps[0], d.next().step)
	checkUsageIsExact(d)
}

func TestExclusiveJobsAndJobsWithGPUsAreGrantedSingly(t *testing.T) {
	for _, spec := range []*messages.Step{onGPUs(0.5), {Run: []string{"work"}, Exclusive: true}} {
		d := newDriver(t)
		d.join("a", 4, withGPUs("0", "1"))
		d.submit(4, spec)
		d.pass()
		require.Len(t, d.lastGrants, 4)
	}
}

func TestPriorityOrdersOneWorkflowAndDoesNotReachOthers(t *testing.T) { // P6
	d := newDriver(t, firstCome)
	d.join("a", 1)
	earlier := d.submit(1, command(1))
	low, high, tooLarge := estimated(1, time.Hour), command(1), command(2)
	high.Priority, tooLarge.Priority = 5, 9
	steps := d.compile(low, high, tooLarge)
	for _, s := range steps {
		d.offer(s, 1)
	}
	require.Equal(t, []*step{earlier, steps[1], steps[0]}, d.order(3))
}

func TestTenJobsDoNotWaitBehindAMillion(t *testing.T) { // P7
	d := newDriver(t)
	d.join("a", 4)
	million := d.submit(1_000_000, command(1))
	d.settle()
	ten := d.submit(10, command(1))
	d.finish(d.jobsOf(million)...)
	d.settle()
	require.Len(t, d.jobsOf(ten), 2)
}

func TestFirstComeSharingServesTheJobThatHasWaitedLongest(t *testing.T) { // P7
	d := newDriver(t, firstCome)
	d.join("a", 1)
	older := d.compile(command(1), command(1))
	d.offer(older[0], 2)
	younger := d.submit(2, command(1))
	d.offer(older[1], 1)
	require.Equal(t, []*step{older[0], older[0], younger, younger, older[1]}, d.order(5))
}

func TestTheLongestRemainingPathGoesFirst(t *testing.T) { // P8
	for name, c := range map[string]struct {
		single, head, tail *messages.Step
		first              int
	}{
		"by counting steps":      {command(1), command(1), command(1), 1},
		"by a long single step":  {estimated(1, time.Hour), estimated(1, time.Minute), estimated(1, time.Minute), 0},
		"by a long step to come": {estimated(1, time.Hour), estimated(1, time.Minute), estimated(1, time.Hour), 1},
	} {
		d := newDriver(t)
		d.join("a", 1)
		c.tail.After = []string{"s1"}
		steps := d.compile(c.single, c.head, c.tail)
		d.offer(steps[0], 1)
		d.offer(steps[1], 1)
		require.Equal(t, c.first, d.next().step.Number, name)
	}
}

func TestALargeJobOrGangIsNotStarvedByAStreamOfSmallJobs(t *testing.T) { // P9
	for jobs, spec := range map[int64]*messages.Step{1: command(4), 4: gang(4, 1)} {
		d := newDriver(t)
		d.join("a", 4)
		stream := d.submit(1000, command(1))
		d.settle()
		require.True(t, d.churn(stream, d.submit(jobs, spec), 20))
	}
}

func TestWorkThatDoesNotDelayAHeldJobStillRuns(t *testing.T) { // P9
	d := newDriver(t)
	d.join("a", 4)
	long := d.submit(1, command(2))
	stream := d.submit(1000, command(1))
	d.settle()
	large := d.submit(1, command(4))
	for turns := 0; len(d.jobsOf(stream)) > 0; turns++ {
		require.Less(t, turns, 20)
		d.churn(stream, large, 1)
	}
	d.withdraw(stream)
	d.submit(1, command(1))
	require.Empty(t, d.settle())

	needsNoCore := d.submit(1, command(0))
	require.Same(t, needsNoCore, d.next().step)
	d.finish(d.jobsOf(long)...)
	require.Same(t, large, d.next().step)
}

func TestAJobThatEndsInTimeRunsOnAHeldWorker(t *testing.T) { // P9
	d := newDriver(t)
	d.join("a", 4)
	d.submit(1, estimated(2, time.Hour))
	d.settle()
	large := d.submit(1, command(4))
	stream := d.submit(1000, estimated(1, time.Minute))
	d.settle()
	require.False(t, d.churn(stream, large, 20))
	require.Len(t, d.jobsOf(stream), 2)
	reason, _ := d.why(large)
	require.Contains(t, reason, "being held for it")

	d.now = d.now.Add(59*time.Minute + time.Second)
	d.finish(d.jobsOf(stream)...)
	require.Empty(t, d.settle())
}

func TestAJobThatCannotBePlacedSaysWhyAndBlocksNothing(t *testing.T) { // P10
	labelled := command(1)
	labelled.Needs.Where = map[string]string{"zone": "x"}
	for want, spec := range map[string]*messages.Step{
		"needs 8 cpus; the largest of 2 workers has 4":                    command(8),
		`needs the function "f", which no worker has (2 workers known)`:   {Function: "f"},
		"needs zone=x, which no worker has (2 workers known)":             labelled,
		"a job can use at most one MIG instance":                          onGPUs(2),
		"gang of 7 that needs 1 cpu for each member; the 2 known workers": gang(7, 1),
	} {
		d := newDriver(t, firstCome)
		d.join("a", 2)
		d.join("b", 4, withGPUs("MIG-1", "MIG-2"))
		stuck := d.submit(max(1, int64(spec.Gang.GetSize())), spec)
		other := d.submit(7, command(1))
		require.Len(t, d.settle(), 6)
		reason, impossible := d.why(stuck)
		require.Contains(t, reason, want)
		require.True(t, impossible)
		reason, impossible = d.why(other)
		require.Equal(t, "needs 1 cpu; of 2 workers that could run it: 2 busy", reason)
		require.False(t, impossible)
	}
}

func TestARetryPrefersAnotherWorkerButTakesTheOnlyOne(t *testing.T) { // P10
	d := newDriver(t)
	d.join("a", 1)
	d.submit(1, command(1))
	d.fail(d.next())
	j := d.next()
	d.join("b", 1)
	for range 10 {
		failedOn := j.worker
		d.fail(j)
		j = d.next()
		require.NotSame(t, failedOn, j.worker)
	}
}

func TestUnconfirmedAssignmentsAreLimited(t *testing.T) { // H6
	d := newDriver(t, func(s *placement.Settings) { s.MaxTransfers = 4 })
	for _, name := range []string{"a", "b", "c"} {
		d.join(name, 8)
	}
	d.submit(100, command(1))
	placed, _ := d.pass()
	require.Len(t, placed, 4)
	d.confirm(placed[0], placed[0])
	placed, _ = d.pass()
	require.Len(t, placed, 1)
	d.settle()
	require.Len(t, d.running, 24)
}

func TestSilentWorkersDoNotUseUpTheAllowanceOfOthers(t *testing.T) { // H6
	d := newDriver(t, func(s *placement.Settings) { s.MaxTransfers = 4 })
	d.join("silent1", 8)
	d.join("silent2", 8)
	d.submit(100, command(1))
	d.pass()
	good := d.join("good", 8)
	d.wait(time.Second)
	d.wait(2 * time.Second)
	placed, _ := d.pass()
	require.Len(t, placed, 2, "no worker gets more than half of the allowance")
	require.Equal(t, placed, d.jobsOn(good))
}

func TestAJobThatKeepsLosingWorkersGetsOneToItself(t *testing.T) { // H11
	d := newDriver(t)
	d.join("a", 4)
	d.submit(2, command(1))
	placed := d.settle()
	d.end(placed[0], messages.Outcome_OUTCOME_LOST)
	d.offerAgain(placed[0], retry{alone: true})
	require.Empty(t, d.settle())
	d.finish(placed[1])
	require.True(t, d.next().alone)
	d.submit(1, command(1))
	require.Empty(t, d.settle())
}

func TestFractionsShareAGPUSoThatWholeOnesStayWhole(t *testing.T) {
	d := newDriver(t)
	d.join("a", 1, withGPUs("0", "1"))
	d.submit(1, onGPUs(1))
	whole := d.next()
	d.submit(1, onGPUs(0.5))
	half := d.next()
	d.finish(whole)
	d.submit(1, onGPUs(0.5))
	require.Equal(t, half.resources.GpuIds, d.next().resources.GpuIds)
}

func TestWhatGivenUpAttemptsStillHoldIsNotBookedAgain(t *testing.T) {
	d := newDriver(t)
	w := d.join("a", 3, func(w *worker) { w.Strays = []*messages.Resources{{MilliCpus: 2000}} })
	d.submit(3, command(1))
	d.next()
	w.Strays = nil
	d.report(w)
	require.Len(t, d.settle(), 2)
}

func TestOnlyAnExclusiveJobGetsALease(t *testing.T) {
	d := newDriver(t, func(s *placement.Settings) { s.Lease = time.Minute })
	d.join("a", 2)
	d.submit(1, command(1))
	require.Zero(t, d.next().lease)
	d.submit(1, &messages.Step{Run: []string{"work"}, Exclusive: true})
	require.Equal(t, time.Minute, d.next().lease)
}

func TestABarredWorkerIsUsedOnlyAsALastResort(t *testing.T) {
	d := newDriver(t)
	a, b := d.join("a", 1), d.join("b", 1)
	s := d.compile(command(1))[0]
	d.bar(s, a)
	d.offer(s, 3)
	require.Same(t, b, d.next().worker)
	reason, _ := d.why(s)
	require.Contains(t, reason, "it could not start on a: no such program")

	d.lose(b)
	d.wait(time.Second)
	require.Empty(t, d.settle(), "the one good worker may only be restarting")
	d.wait(time.Minute)
	j := d.next()
	require.Same(t, a, j.worker)
	require.True(t, j.lastResort)
}

func TestAWorkerWhoseHoldEndsBecauseOfMaxParallelIsUsedAgain(t *testing.T) {
	d := newDriver(t)
	d.join("a", 4)
	stream := d.submit(1000, command(1))
	d.settle()
	spec := command(4)
	spec.MaxParallel = 1
	limited, large := d.submit(2, spec), d.submit(1, command(4))
	b := d.join("b", 4)
	require.Same(t, limited, d.next().step)
	d.churn(stream, large, 10)
	reason, _ := d.why(large)
	require.Contains(t, reason, "being held for it")

	// The hold is now only for a job that may not start, so the next pass ends it.
	d.withdraw(large)
	d.settle()
	d.withdraw(limited)
	d.finish(d.jobsOn(b)...)
	d.wait(time.Second)
	d.settle()
	require.Len(t, d.jobsOn(b), 4)
}
