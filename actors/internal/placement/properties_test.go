package placement_test

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/messages"
)

// TestMain makes every run try the same cases. To look for new ones, pass -rapid.seed=0 and a large -rapid.checks.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "150", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		err := flag.Set(name, value)
		if err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	if len(choices) == 0 {
		t.Skip("there is no " + label)
	}
	return choices[rapid.IntRange(0, len(choices)-1).Draw(t, label)]
}

// history is a pool to which random things happen.
type history struct {
	*driver
	joined int
	// drawStep makes the step of a new workflow.
	drawStep func(*rapid.T) *messages.Step
}

func anyJobs(t *rapid.T) *messages.Step {
	spec := command(pick(t, "cpus", 1, 2, 0.5, 4, 0))
	spec.Needs.Memory = new(pick[int64](t, "memory", 0, 0, 1<<30, 3<<30))
	spec.Needs.Gpus = new(pick(t, "gpus", 0, 0, 0, 0.5, 1, 2))
	spec.MaxParallel = pick[int32](t, "max_parallel", 0, 0, 1, 2)
	switch pick(t, "kind", "plain", "plain", "function", "labelled", "candidates", "ladder") {
	case "ladder":
		spec.Needs.Memory = new(int64(1 << 29))
		spec.Needs.MemoryLadder = []int64{1 << 30, 3 << 30, 5 << 30}
	case "function":
		spec.Run, spec.Function = nil, "f"
	case "labelled":
		spec.Needs.Where = map[string]string{"zone": "x"}
	case "candidates":
		spec.Candidates = []*messages.Candidate{{Needs: &messages.Needs{Cpus: new(3.0)}}, {}}
	}
	return spec
}

func anyShare(t *rapid.T) placement.Share {
	return placement.Share{User: pick(t, "user", "", "ann", "bo"), Weight: pick(t, "weight", 0, 0, 0.5, 3, 1000)}
}

func anyGang(t *rapid.T) *messages.Step {
	spec := gang(pick[int32](t, "size", 2, 3, 4, 6), pick(t, "cpus", 1.0, 2))
	spec.Gang.Spread = rapid.Bool().Draw(t, "spread")
	if rapid.Bool().Draw(t, "functions") {
		asFunctions(spec)
	}
	return spec
}

// mostlyQuickFunctions makes steps that can share slots, among a few that cannot.
func mostlyQuickFunctions(t *rapid.T) *messages.Step {
	if rapid.IntRange(0, 5).Draw(t, "other") == 0 {
		return anyJobs(t)
	}
	spec := function(pick(t, "function", "f", "f", "g"))
	spec.MaxParallel = pick[int32](t, "max_parallel", 0, 0, 0, 2)
	return spec
}

func jobsOrGang(t *rapid.T) *messages.Step { return pick(t, "work", anyJobs, anyGang)(t) }

// live plays a random history, and calls check after each event.
func live(t *rapid.T, drawStep func(*rapid.T) *messages.Step, check func(*driver)) *driver {
	d := newDriver(t, func(s *placement.Settings) {
		s.FIFO = rapid.Bool().Draw(t, "fifo")
		s.ByUser = !s.FIFO && rapid.Bool().Draw(t, "by user")
		s.MaxTransfers = pick(t, "max transfers", 8192, 8192, 1, 4)
	})
	h := &history{driver: d, drawStep: drawStep}
	for range 3 {
		h.addWorker(t)
	}
	events := []func(*rapid.T){
		h.addWork, h.endJob, h.endJob, h.loseWorker, h.changeWorker, h.addWork, h.endJob, h.addWorker, h.removeWorker, h.cancel,
		func(t *rapid.T) { d.wait(pick(t, "wait", time.Second, 2*time.Minute)) },
		func(*rapid.T) { d.changeLeader() },
		func(t *rapid.T) { d.setWeight(pick(t, "step", d.steps()...), anyShare(t).Weight) },
	}
	t.Repeat(map[string]func(*rapid.T){"event": func(t *rapid.T) {
		pick(t, "event", events...)(t)
		// News comes in bursts, so not every event is followed by a pass.
		if pick(t, "pass", true, true, false) {
			d.rest()
			check(d)
		}
	}})
	return d
}

func (h *history) addWorker(t *rapid.T) {
	if len(h.workers) == 6 {
		t.Skip("a larger pool is seldom full")
	}
	h.joined++
	h.join(fmt.Sprint("w", h.joined), pick[int64](t, "cores", 2, 4, 1), func(w *worker) {
		w.Info.Slots = pick[int32](t, "slots", 6, 2)
		w.Info.Capacity.Memory = pick[int64](t, "memory", 4<<30, 2<<30)
		w.Info.Capacity.GpuIds = pick(t, "gpus", []string{"0", "1"}, nil, []string{"0"})
		w.Info.Functions = pick(t, "functions", []string{"f", "g"}, []string{"f"}, nil)
		w.Info.Labels = pick(t, "labels", map[string]string{"zone": "x"}, map[string]string{"zone": "y"}, nil)
	})
}

func (h *history) loseWorker(t *rapid.T)   { h.lose(pick(t, "worker", h.workers...)) }
func (h *history) removeWorker(t *rapid.T) { h.remove(pick(t, "worker", h.workers...)) }

func restore(w *worker) {
	*w = worker{Info: w.Info, Online: true, Linked: true, Accepting: true, Quality: 1}
}

func (h *history) changeWorker(t *rapid.T) {
	w := pick(t, "worker", h.workers...)
	restore(w)
	switch pick(t, "change", "well", "well", "well", "draining", "unlinked", "refusing", "loaded") {
	case "draining":
		w.Draining = true
	case "unlinked":
		w.Linked = false
	case "refusing":
		w.Accepting = false
	case "loaded":
		w.Quality = 0.1
	}
	h.report(w)
}

func (h *history) addWork(t *rapid.T) {
	spec := h.drawStep(t)
	if spec.Gang != nil {
		h.submitGang(spec)
		return
	}
	h.submitAs(anyShare(t), pick[int64](t, "jobs", 1, 3, 12), spec).takes = pick(t, "takes", 0, 10*time.Millisecond)
}

func (h *history) endJob(t *rapid.T) {
	j := pick(t, "job", leading(h.running)...)
	if j.step.IsGang() {
		if j.step.waiting() == 0 {
			h.finish(h.jobsOf(j.step)...)
		}
		return
	}
	if len(j.step.Candidates[j.candidate].Need.Ladder) > 0 && rapid.Bool().Draw(t, "out of memory") {
		h.end(j, messages.Outcome_OUTCOME_OUT_OF_MEMORY)
		h.offerAgain(j, retry{outgrown: j.resources.Memory})
		return
	}
	switch pick(t, "outcome", "succeeded", "succeeded", "failed", "lost", "overtaken") {
	case "succeeded":
		h.finish(j)
	case "overtaken":
		// Each workflow reports by itself, so a result may come before that of the job which ran before it.
		h.finish(pick(t, "job", h.sentAhead()...))
	case "failed":
		h.fail(j)
	case "lost":
		h.end(j, messages.Outcome_OUTCOME_LOST)
		h.offerAgain(j, retry{alone: true})
	}
}

func (h *history) cancel(t *rapid.T) {
	s := pick(t, "step", h.steps()...)
	h.withdraw(s)
	for _, j := range h.jobsOf(s) {
		h.end(j, messages.Outcome_OUTCOME_CANCELLED)
	}
}

// checkAllPossibleWorkEnds stops the faults, and lets jobs succeed until nothing more starts.
func checkAllPossibleWorkEnds(d *driver) {
	for _, w := range d.workers {
		restore(w)
		d.report(w)
	}
	// The quiet hours are for failures to be forgiven and for hopeless gangs to let go.
	for quietHours := 0; quietHours < 4; {
		d.settle()
		// A gang that lacks members cannot finish.
		ending := only(d.running, func(j *job) bool { return !j.step.IsGang() || j.step.waiting() == 0 })
		d.finish(ending...)
		if len(ending) > 0 {
			quietHours = 0
		} else {
			d.wait(time.Hour)
			quietHours++
		}
	}
	for _, s := range d.steps() {
		if s.waiting() > 0 {
			reason, impossible := d.why(s)
			require.False(d.t, d.possible(s) && !d.isStuck(s), "workflow %d fits but never starts: it %s", s.workflow, reason)
			require.True(d.t, impossible, "workflow %d can never start, but is told that it %s", s.workflow, reason)
		}
	}
}

// checkUsageIsExact holds only while no gang keeps places for members that do not run.
func checkUsageIsExact(d *driver) {
	for _, w := range d.workers {
		status, want := d.status(w), d.used(w)
		require.Equal(d.t, want.MilliCpus, status.Used.MilliCpus)
		require.Equal(d.t, want.Memory, status.Used.Memory)
		require.Equal(d.t, want.MilliGpus, status.Used.MilliGpus)
		require.Len(d.t, leading(d.jobsOn(w)), int(status.Running))
	}
}

// checkNoWorkerIdlesBesideWork leaves out retries, which may wait for a better worker.
func checkNoWorkerIdlesBesideWork(d *driver) {
	for _, w := range d.workers {
		if !d.takesWork(w) || len(d.jobsOn(w)) > 0 || d.status(w).Quality < 1 {
			continue
		}
		for _, s := range d.steps() {
			atLimit := s.Spec.MaxParallel > 0 && len(leading(d.jobsOf(s))) == int(s.Spec.MaxParallel)
			require.False(d.t, s.untried > 0 && !atLimit && couldRun(w, s), "P1: %s idles while workflow %d waits", w.Info.Name, s.workflow)
		}
	}
}

func TestNoWorkerIsOverbookedOrLeftIdleAndItsUsageIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := live(t, anyJobs, func(d *driver) {
			checkUsageIsExact(d)
			checkNoWorkerIdlesBesideWork(d)
		})
		checkAllPossibleWorkEnds(d)
	})
}

// checkNothingWaitsInASlotBesideAnIdleWorker holds once the pool has had the passes that it asked for.
func checkNothingWaitsInASlotBesideAnIdleWorker(d *driver) {
	for _, w := range d.workers {
		if !d.takesWork(w) || len(d.jobsOn(w)) > 0 || d.status(w).Quality < 1 {
			continue
		}
		for _, j := range d.sentAhead() {
			movable := j.worker.Linked && j.step.Spec.MaxParallel == 0 && couldRun(w, j.step)
			require.False(d.t, movable, "%s idles while attempt %d waits in a slot", w.Info.Name, j.attempt)
		}
	}
}

func TestWorkflowsThatShareSlotsKeepEveryRuleAndLeaveNothingBooked(t *testing.T) {
	shared := 0
	rapid.Check(t, func(t *rapid.T) {
		d := live(t, mostlyQuickFunctions, func(d *driver) {
			checkUsageIsExact(d)
			checkNoWorkerIdlesBesideWork(d)
			checkNothingWaitsInASlotBesideAnIdleWorker(d)
			shared += len(only(d.running, func(j *job) bool { return j.shared }))
		})
		checkAllPossibleWorkEnds(d)
		checkUsageIsExact(d)
	})
	require.Positive(t, shared)
}

func TestGangsNeverDeadlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkAllPossibleWorkEnds(live(t, anyGang, func(*driver) {}))
	})
}

func TestEverythingThatFitsStartsInTheEndAndLeavesNothingBooked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := live(t, jobsOrGang, func(*driver) {})
		checkAllPossibleWorkEnds(d)
		for _, s := range d.steps() {
			d.withdraw(s)
		}
		d.finish(d.running...)
		checkUsageIsExact(d)
	})
}

func TestFairSharingAlwaysServesTheWorkflowThatHoldsLeast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newDriver(t)
		d.join("a", pick[int64](t, "cores", 3, 5, 8))
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(t *rapid.T) { d.submit(pick[int64](t, "jobs", 1, 4, 20), command(1)) },
			"finish": func(t *rapid.T) { d.finish(pick(t, "job", d.running...)) },
			"pass": func(t *rapid.T) {
				// A pass hands out runs, so only the sums show how it chose: whoever got a job held no more before that
				// job than those who still wait hold now.
				for _, j := range d.settle() {
					deserving := func(s *step) bool { return s.waiting() > 0 && len(d.jobsOf(s)) < len(d.jobsOf(j.step))-1 }
					require.False(t, slices.ContainsFunc(d.steps(), deserving), "P7: a workflow that holds less was passed over")
				}
			},
		})
	})
}

func TestTheUserWhoHoldsLeastIsServedAndThenTheWorkflowThatHoldsLeastForItsWeight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byUser := rapid.Bool().Draw(t, "by user")
		d := newDriver(t, func(s *placement.Settings) { s.ByUser = byUser })
		d.join("a", pick[int64](t, "cores", 3, 8))
		heldBy := func(user string) int {
			return len(only(d.running, func(j *job) bool { return j.step.share.User == user }))
		}
		weighed := func(s *step, jobs int) float64 { return float64(jobs) / cmp.Or(s.share.Weight, 1) }
		// As above, only the sums show how a pass chose.
		wasPassedOver := func(s, served *step) bool {
			if byUser && s.share.User != served.share.User {
				return heldBy(s.share.User) < heldBy(served.share.User)-1
			}
			return weighed(s, len(d.jobsOf(s))) < weighed(served, len(d.jobsOf(served))-1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"submit":     func(t *rapid.T) { d.submitAs(anyShare(t), pick[int64](t, "jobs", 1, 4, 20), command(1)) },
			"finish":     func(t *rapid.T) { d.finish(pick(t, "job", d.running...)) },
			"set weight": func(t *rapid.T) { d.setWeight(pick(t, "step", d.steps()...), anyShare(t).Weight) },
			"new leader": func(*rapid.T) { d.changeLeader() },
			"pass": func(t *rapid.T) {
				for _, j := range d.settle() {
					require.False(t, slices.ContainsFunc(d.steps(), func(s *step) bool { return s.waiting() > 0 && wasPassedOver(s, j.step) }))
				}
			},
		})
	})
}
