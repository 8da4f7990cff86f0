package placement_test

import (
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// reporter is a direct test or a property. What is logged to it tells the story of a failure.
type reporter interface {
	require.TestingT
	Logf(format string, args ...any)
}

// model is what waits and what runs, in plain lists. It works out everything else afresh each time,
// and shares no arithmetic with the pool.
type model struct {
	t        reporter
	settings placement.Settings
	now      time.Time
	workers  []*worker
	// workflows holds the steps of the workflow with id n at n-1.
	workflows   [][]*step
	running     []*job
	lastAttempt uint64
}

type worker = placement.Presence

type step struct {
	*plan.Step
	workflow int64
	share    placement.Share
	// untried counts the jobs that wait for their first place, or the members that a gang lacks.
	untried   int64
	lastIndex int64
	// retries holds the jobs that wait again, by index.
	retries map[int64]retry
	// takes is how long its jobs run, if that is not a second.
	takes time.Duration
}

// retry is what a job asks for when it waits again.
type retry struct {
	avoid string
	alone bool
	// harmless says that it is known never to have started.
	harmless bool
	since    time.Time
	// outgrown is the most memory that it has run out of.
	outgrown int64
}

// surelyAlone is the least time for which a job that asks for it waits for a worker to itself, and then keeps that.
const surelyAlone = 8 * time.Second

// job is one attempt on a worker. Jobs with the same slot run one after another, on the same resources.
type job struct {
	attempt, slot            uint64
	step                     *step
	index                    int64
	candidate                int
	worker                   *worker
	resources                *messages.Resources
	lease                    time.Duration
	outgrown                 int64
	placedAt                 time.Time
	alone, lastResort, kept  bool
	ahead, shared, confirmed bool
}

func (s *step) waiting() int64        { return s.untried + int64(len(s.retries)) }
func (s *step) retryIndexes() []int64 { return slices.Sorted(maps.Keys(s.retries)) }

func (m *model) steps() []*step { return slices.Concat(m.workflows...) }

func (m *model) workerNamed(name string) *worker {
	at := slices.IndexFunc(m.workers, func(w *worker) bool { return w.Info.Name == name })
	require.NotEqual(m.t, -1, at, "a job went to %s, which is not a worker", name)
	return m.workers[at]
}

func only(jobs []*job, wanted func(*job) bool) []*job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !wanted(j) })
}

func (m *model) jobsOn(w *worker) []*job {
	return only(m.running, func(j *job) bool { return j.worker == w })
}

func (m *model) jobsOf(s *step) []*job {
	return only(m.running, func(j *job) bool { return j.step == s })
}

// leading gives the first job of each slot, which is the one that uses the slot's resources.
func leading(jobs []*job) []*job {
	seen := map[uint64]bool{}
	return only(jobs, func(j *job) bool {
		first := !seen[j.slot]
		seen[j.slot] = true
		return first
	})
}

func (m *model) sentAhead() []*job {
	first := leading(m.running)
	return only(m.running, func(j *job) bool { return !slices.Contains(first, j) })
}

func (m *model) used(w *worker) *messages.Resources {
	sum := &messages.Resources{}
	for _, j := range leading(m.jobsOn(w)) {
		sum.MilliCpus += j.resources.MilliCpus
		sum.Memory += j.resources.Memory
		sum.MilliGpus += j.resources.MilliGpus
	}
	return sum
}

func (m *model) takesWork(w *worker) bool {
	return w.Online && w.Linked && w.Accepting && !w.Draining && w.Quality >= m.settings.MinQuality
}

// suits reports whether an empty worker meets a need.
func suits(w *worker, need plan.Need) bool {
	for _, label := range need.Where {
		if w.Info.Labels[label.Key] != label.Value {
			return false
		}
	}
	has, wants := w.Info.Capacity, need.Resources
	able := need.Function == "" && w.Info.Commands || slices.Contains(w.Info.Functions, need.Function)
	return able && wants.MilliCpus <= has.MilliCpus && wants.Memory <= has.Memory && wants.MilliGpus <= 1000*int64(len(has.GpuIds))
}

// onRung is the need of a job that has run out of this much memory.
func onRung(need plan.Need, outgrown int64) plan.Need {
	need.Resources = proto.CloneOf(need.Resources)
	for _, size := range need.Ladder {
		need.Resources.Memory = size
		if size > outgrown {
			break
		}
	}
	return need
}

// isStuck reports whether all the waiting jobs of a step are on rungs that no worker has.
func (m *model) isStuck(s *step) bool {
	for _, how := range s.retries {
		for _, w := range m.workers {
			if slices.ContainsFunc(s.Candidates, func(c plan.Candidate) bool { return suits(w, onRung(c.Need, how.outgrown)) }) {
				return false
			}
		}
	}
	return s.untried == 0
}

func couldRun(w *worker, s *step) bool {
	return slices.ContainsFunc(s.Candidates, func(c plan.Candidate) bool { return suits(w, c.Need) })
}

// possible reports whether the workers could run a step if they ran nothing else. It takes a gang's
// members to be alike, and to need only cores.
func (m *model) possible(s *step) bool {
	if !s.IsGang() {
		return slices.ContainsFunc(m.workers, func(w *worker) bool { return couldRun(w, s) })
	}
	var places int64
	for _, w := range m.workers {
		switch {
		case !couldRun(w, s):
		case s.Spec.Gang.Spread:
			places++
		default:
			places += min(int64(w.Info.Slots), w.Info.Capacity.MilliCpus/s.Candidates[0].Need.Resources.MilliCpus)
		}
	}
	return places >= s.Jobs
}

// admit takes a job off the queue, and fails the test if it should not have been placed where it was.
func (m *model) admit(j *job) {
	m.t.Logf("attempt %d of workflow %d goes to %s, slot %d", j.attempt, j.step.workflow, j.worker.Info.Name, j.slot)
	require.Greater(m.t, j.attempt, m.lastAttempt, "an attempt's id is used twice")
	m.lastAttempt = j.attempt
	m.checkSlot(j)
	m.dequeue(j)
	m.running = append(m.running, j)

	need := onRung(j.step.Candidates[j.candidate].Need, j.outgrown)
	require.True(m.t, suits(j.worker, need), "P10: the worker cannot run the job")
	// A member of a gang returns to its own place, whatever the worker's quality has become.
	require.True(m.t, j.kept || m.takesWork(j.worker), "H6, P3: the worker takes no work")
	asked, given := need.Resources, j.resources
	require.Equal(m.t, [...]int64{asked.MilliCpus, asked.Memory, asked.MilliGpus}, [...]int64{given.MilliCpus, given.Memory, given.MilliGpus})
	require.Len(m.t, given.GpuIds, int(asked.MilliGpus+999)/1000)
	// This counts every slot in which the step has a job, since all of those may come to run at once.
	limit := int(j.step.Spec.MaxParallel)
	require.True(m.t, limit == 0 || len(leading(m.jobsOf(j.step))) <= limit, "a step runs more than max_parallel")
	m.checkNotOverbooked(j.worker)
}

// checkSlot holds a job against those that are in its slot already.
func (m *model) checkSlot(j *job) {
	before := only(m.running, func(other *job) bool { return other.slot == j.slot })
	require.Equal(m.t, len(before) > 0, j.ahead, "a job is sent ahead if and only if its slot is in use")
	if !j.ahead {
		return
	}
	require.True(m.t, j.index == 0 || j.step.retries[j.index].harmless, "H11: a job that may have killed a worker is sent ahead")
	for _, other := range before {
		require.Same(m.t, other.worker, j.worker)
		require.True(m.t, proto.Equal(other.resources, j.resources), "the jobs of a slot have different resources")
		require.True(m.t, j.shared || other.step == j.step && !other.shared, "a workflow is not told that it shares a slot")
		require.True(m.t, other.step == j.step || other.step.IsFunction() && j.step.IsFunction(), "a command shares a slot with another step")
	}
}

func (m *model) dequeue(j *job) {
	s := j.step
	if j.index != 0 && !s.IsGang() {
		how, waits := s.retries[j.index]
		require.True(m.t, waits, "P2: job %d is placed but does not wait", j.index)
		require.True(m.t, how.alone == j.alone || how.alone && m.now.Sub(how.since) >= surelyAlone)
		j.outgrown = how.outgrown
		delete(s.retries, j.index)
		return
	}
	require.Positive(m.t, s.untried, "P2: more jobs are placed than wait")
	s.untried--
	if !s.IsGang() {
		s.lastIndex++
		j.index = s.lastIndex
	}
}

func (m *model) checkNotOverbooked(w *worker) {
	jobs, used := m.jobsOn(w), m.used(w)
	require.LessOrEqual(m.t, used.MilliCpus, w.Info.Capacity.MilliCpus, "H6: cores are overbooked")
	require.LessOrEqual(m.t, used.Memory, w.Info.Capacity.Memory, "H6: memory is overbooked")
	require.LessOrEqual(m.t, len(leading(jobs)), int(w.Info.Slots), "H6: slots are overbooked")
	gpus := map[string]int64{}
	for _, j := range leading(jobs) {
		require.True(m.t, !j.alone || len(jobs) == 1 || m.now.Sub(j.placedAt) >= surelyAlone, "H11: a job that must run alone has company")
		for _, id := range j.resources.GpuIds {
			gpus[id] += min(j.resources.MilliGpus, 1000)
			require.Contains(m.t, w.Info.Capacity.GpuIds, id)
			require.LessOrEqual(m.t, gpus[id], int64(1000), "H6: a GPU is overbooked")
		}
	}
}

// checkGangsAreWhole looks at the gangs that a pass gave any place.
func (m *model) checkGangsAreWhole(placed []*job) {
	for _, j := range only(placed, func(j *job) bool { return j.step.IsGang() }) {
		members := m.jobsOf(j.step)
		require.Len(m.t, members, int(j.step.Jobs), "G1: a gang is placed in part")
		for _, other := range members {
			require.True(m.t, other == j || other.index != j.index, "G1: a rank is placed twice")
			require.True(m.t, other == j || other.worker != j.worker || !j.step.Spec.Gang.Spread, "members of a spread gang share a worker")
		}
	}
}
