package placement

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// This file keeps resident programs from being started more often than they must be. The pool books no room for an idle
// program, and only guesses from its own decisions where there are some. A wrong guess costs a start, since the worker
// keeps the true account.

const (
	// A program whose room others want keeps it for turnPerStart times as long as it took to start, and at most for longestTurn.
	// Otherwise two workflows that take turns on one GPU would each load a model for every job.
	turnPerStart = 5
	longestTurn  = 5 * time.Minute
	// recentHosts is on how many workers a job looks for an idle program before it starts another.
	recentHosts = 64
	// fewIdlePrograms are remembered however few cores a worker has, since jobs may need only a fraction of one.
	fewIdlePrograms = 64
)

// IdleProgramsFor is how many idle programs a worker may keep for its cores.
func IdleProgramsFor(worker *messages.WorkerInfo) int {
	return messages.IdleProgramsPerCore * int(max(1, worker.GetCapacity().GetMilliCpus()/1000))
}

// residentKey is the same for steps whose jobs are likely to share programs.
type residentKey struct {
	step  stepKey
	group string
}

func (s *step) residentKey() residentKey {
	if group := s.Spec.ResidentGroup; group != "" {
		return residentKey{group: group}
	}
	return residentKey{step: keyOf(s.flow.id, s.Step)}
}

// firstJob is the job for which a program was started. It is zero if that is not known.
type firstJob struct {
	ended time.Time
	ran   time.Duration
}

// idleProgram is one that a slot is thought to have left behind.
type idleProgram struct {
	key       residentKey
	step      stepKey
	resources *messages.Resources
	first     firstJob
	since     time.Time
}

// hosts holds the workers on which programs have lately become idle, as a ring.
type hosts struct {
	workers [recentHosts]*worker
	last    int
}

func (h *hosts) add(w *worker) {
	if h.workers[h.last] != w {
		h.last = (h.last + 1) % recentHosts
		h.workers[h.last] = w
	}
}

func (s *slot) program(now time.Time) idleProgram {
	return idleProgram{key: s.step.residentKey(), step: keyOf(s.step.flow.id, s.step.Step), resources: s.resources, first: s.first, since: now}
}

// leaveProgram notes the program of a resident step's slot that has ended.
func (p *Pool) leaveProgram(s *slot) {
	w := s.worker
	if len(w.idlePrograms) >= max(IdleProgramsFor(w.Info), fewIdlePrograms) {
		w.idlePrograms = slices.Delete(w.idlePrograms, 0, 1)
	}
	w.idlePrograms = append(w.idlePrograms, s.program(p.now))
	p.hosts.add(w)
}

func (w *worker) forgetOldPrograms(now time.Time) {
	w.idlePrograms = slices.DeleteFunc(w.idlePrograms, func(idle idleProgram) bool { return now.Sub(idle.since) >= messages.ProgramIdleTime })
}

// findProgram gives the place in idlePrograms of one that could take a job now, or -1.
func (w *worker) findProgram(st *step, need *plan.Need) int {
	if !st.IsResident() {
		return -1
	}
	key, wants := st.residentKey(), need.On(w.Info)
	for i, idle := range slices.Backward(w.idlePrograms) {
		if idle.key == key && sameAmounts(idle.resources, wants) && w.used.Admits(w.Info, idle.resources) {
			return i
		}
	}
	return -1
}

func sameAmounts(a, b *messages.Resources) bool {
	return a.MilliCpus == b.MilliCpus && a.Memory == b.Memory && a.MilliGpus == b.MilliGpus
}

// takeRoom gives the resources for a job that fits the worker, with the ids of its GPUs. They are those of an idle program that
// can take it, or else such that the fewest must end, and those the longest idle.
func (w *worker) takeRoom(st *step, need *plan.Need) (*messages.Resources, firstJob) {
	wants := need.On(w.Info)
	if len(w.idlePrograms) == 0 {
		return w.used.on(w.Info, wants), firstJob{}
	}
	w.forgetOldPrograms(*w.now)
	if at := w.findProgram(st, need); at >= 0 {
		idle := w.idlePrograms[at]
		w.idlePrograms = slices.Delete(w.idlePrograms, at, at+1)
		if wants.MilliGpus == 0 {
			return wants, idle.first
		}
		return idle.resources, idle.first
	}
	taken := w.used.with(w.idlePrograms)
	w.idlePrograms = slices.DeleteFunc(w.idlePrograms, func(idle idleProgram) bool {
		inTheWay := taken.couldFreeRoom(w.Info, idle.resources, wants)
		if inTheWay {
			taken.Add(idle.resources, -1)
		}
		return inTheWay
	})
	return taken.on(w.Info, wants), firstJob{}
}

// with gives the usage that there would be if these programs had jobs.
func (u *Usage) with(programs []idleProgram) Usage {
	taken := *u
	taken.gpus = maps.Clone(u.gpus)
	for _, idle := range programs {
		taken.Add(idle.resources, 1)
	}
	return taken
}

// couldFreeRoom reports whether the memory or the GPUs for a need are lacking, and held is of the kind that is.
func (u *Usage) couldFreeRoom(info *messages.WorkerInfo, held, need *messages.Resources) bool {
	if held.Memory > 0 && need.Memory > 0 && u.memory+need.Memory > info.Capacity.GetMemory() {
		return true
	}
	_, found := u.chooseGPUs(info, need.MilliGpus)
	return held.MilliGpus > 0 && !found
}

// atIdleProgram moves the choice of a resident job to another worker of the pass, if that spares starting a program.
func (p *Pool) atIdleProgram(ch choice) choice {
	e := ch.entry
	if ch.worker.findProgram(e.step, &e.Step.Candidates[ch.candidate].Need) >= 0 {
		return ch
	}
	for _, w := range p.hosts.workers {
		if w == nil || len(w.idlePrograms) == 0 || !p.available(w) {
			continue
		}
		w.forgetOldPrograms(ch.now)
		candidate := w.fit(e.Step.Candidates, &w.used)
		if candidate < 0 || w.findProgram(e.step, &e.Step.Candidates[candidate].Need) < 0 {
			continue
		}
		if other := p.choose(ch.now, w, ch.others); other.entry == e {
			return other
		}
	}
	return ch
}

// respectTurns chooses a job for one of these programs instead, if the job that was chosen would cut its turn short.
func (ch *choice) respectTurns(programs []idleProgram) {
	w, rival := ch.worker, ch.entry
	if rival == nil || w.held != nil {
		return
	}
	need := &rival.Step.Candidates[ch.candidate].Need
	wants := need.On(w.Info)
	if wants.Memory == 0 && wants.MilliGpus == 0 || w.findProgram(rival.step, need) >= 0 {
		return
	}
	taken := w.used.with(programs)
	for _, idle := range programs {
		st := ch.pool.steps[idle.step]
		if st == nil || st == rival.step || !idle.hasTurn(ch.now, st) || !taken.couldFreeRoom(w.Info, idle.resources, wants) {
			continue
		}
		if st.flow == rival.step.flow && st.Spec.Priority < rival.Step.Spec.Priority {
			continue
		}
		if ch.tryStep(st, idle.resources) {
			return
		}
	}
}

func (idle idleProgram) hasTurn(now time.Time, st *step) bool {
	startUp := idle.first.ran - st.mean
	return startUp > 0 && now.Sub(idle.first.ended) < min(turnPerStart*startUp, longestTurn)
}

// hasTurnAgainst reports whether a busy program's turn would keep the top job of a class from the room that its job frees.
func (w *worker) hasTurnAgainst(c *class) bool {
	wants := c.candidates[0].Need.On(w.Info)
	return slices.ContainsFunc(w.slots, func(s *slot) bool {
		st := s.step
		return st != c.top().step && st.waiting > 0 && s.program(*w.now).hasTurn(*w.now, st) && w.used.couldFreeRoom(w.Info, s.resources, wants)
	})
}

// tryStep chooses a waiting job of the step, whatever its rank, if it may run with these resources.
func (ch *choice) tryStep(st *step, resources *messages.Resources) bool {
	if len(st.queued) == 0 || st.saturated() || st.gates != nil {
		return false
	}
	w, e := ch.worker, st.queued[0]
	if top := e.lane.entries.Top(); top.step == st {
		e = top
	}
	c := e.lane.class
	candidate := w.admits(ch.now, c)
	if candidate < 0 || c.avoid == w.name || !sameAmounts(resources, e.Step.Candidates[candidate].Need.On(w.Info)) || !w.used.Admits(w.Info, resources) {
		return false
	}
	ch.entry, ch.candidate = e, candidate
	return true
}
