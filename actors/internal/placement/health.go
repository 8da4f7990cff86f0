package placement

import (
	"slices"
	"time"

	"github.com/muster/muster/messages"
)

const (
	// failureCost is the fraction of its health that a worker loses for a failure that no other worker
	// shares.
	failureCost = 0.3
	// recoveryTime is how long health takes to recover from zero to full. It doubles with each relapse.
	recoveryTime = 2 * time.Minute
	maxRelapses  = 6
	// A worker that fell below the minimum quality is on probation: it gets one job at a time until one
	// succeeds or its health reaches trusted.
	trusted = 0.6
	// While no other worker has tried the program, a worker's first graceFailures failures in a row cost it
	// no health.
	graceFailures = 3
)

// health is the part of a worker's quality that its failures decide. The zero value is perfect.
type health struct {
	damage      float64
	streak      int
	relapses    int
	onProbation bool
}

func (h *health) level() float64 { return 1 - h.damage }

func (h *health) recover(elapsed time.Duration) {
	h.damage = max(0, h.damage-float64(elapsed)/float64(recoveryTime<<h.relapses))
	h.onProbation = h.onProbation && h.level() < trusted
}

func (h *health) blame(share, minQuality float64) {
	before := h.level()
	h.damage = 1 - max(before*(1-failureCost*share), min(before, minQuality*2/3))
	if before >= minQuality && h.level() < minQuality {
		if h.onProbation {
			h.relapses = min(h.relapses+1, maxRelapses)
		}
		h.onProbation = true
	}
}

// program records how one command or function has recently done on each worker. It is kept while any step
// runs it.
type program struct {
	name    string
	steps   int
	records map[*worker]*trackRecord
	// good counts the workers that are running it or ran it successfully, and bad those on which it last
	// failed.
	good, bad int
	blamed    []*worker
}

type trackRecord struct {
	running           int
	succeeded, failed bool
}

func (r *trackRecord) votes() (good, bad int) {
	switch {
	case r.failed:
		return 0, 1
	case r.running > 0 || r.succeeded:
		return 1, 0
	}
	return 0, 0
}

// functionRecord says how a function has lately done on one worker.
type functionRecord struct {
	// mean is zero until it has succeeded.
	mean   time.Duration
	failed bool
	// parks says that it has waited for children, which sends back the jobs behind it.
	parks bool
}

func (g *program) recordOn(w *worker) *trackRecord {
	r := g.records[w]
	if r == nil {
		r = &trackRecord{}
		g.records[w] = r
	}
	return r
}

// change edits one of the program's records, and keeps the votes in step.
func (g *program) change(r *trackRecord, edit func(*trackRecord)) {
	wasGood, wasBad := r.votes()
	edit(r)
	good, bad := r.votes()
	g.good, g.bad = g.good+good-wasGood, g.bad+bad-wasBad
}

func (p *Pool) program(name string) *program {
	g := p.programs[name]
	if g == nil {
		g = &program{name: name, records: map[*worker]*trackRecord{}}
		p.programs[name] = g
	}
	g.steps++
	return g
}

func (p *Pool) dropProgram(g *program) {
	g.steps--
	if g.steps == 0 {
		delete(p.programs, g.name)
	}
}

// learn uses the outcome of a step's attempt in a slot to update running times and the worker's health.
func (p *Pool) learn(s *slot, st *step, release Release) {
	succeeded := release.Outcome == messages.Outcome_OUTCOME_SUCCEEDED
	if !succeeded && release.Outcome != messages.Outcome_OUTCOME_FAILED && release.Outcome != messages.Outcome_OUTCOME_TIMED_OUT {
		return
	}
	w, record := s.worker, s.record
	if st != s.step {
		record = st.program.recordOn(w)
	}
	st.program.change(record, func(r *trackRecord) {
		r.succeeded = r.succeeded || succeeded
		r.failed = !succeeded
	})
	if st.IsFunction() && s.instance == w.Info.GetInstance() {
		w.noteFunction(st.Spec.Function, succeeded, release.Ran)
	}
	if release.StartedProgram {
		s.first = firstJob{ended: p.now, ran: release.Ran}
	} else if succeeded {
		st.mean = followMean(st.mean, release.Ran)
	}
	if succeeded {
		w.health = health{damage: w.health.damage / 2}
	} else if !release.Barred {
		w.health.streak++
		p.apportion(w, st)
	}
}

func (w *worker) recordOf(name string) *functionRecord {
	past := w.functions[name]
	if past == nil {
		if w.functions == nil {
			w.functions = map[string]*functionRecord{}
		}
		past = &functionRecord{}
		w.functions[name] = past
	}
	return past
}

func (w *worker) noteFunction(name string, succeeded bool, ran time.Duration) {
	past := w.recordOf(name)
	past.failed = !succeeded
	if succeeded {
		past.mean = followMean(past.mean, ran)
	}
}

// followMean moves a mean running time towards the latest. A mean of zero stands for none.
func followMean(mean, ran time.Duration) time.Duration {
	ran = max(ran, time.Microsecond)
	if mean == 0 {
		return ran
	}
	return mean + (ran-mean)/8
}

// apportion lowers a worker's health for a failure. The more other workers also fail the program, the
// smaller the penalty.
func (p *Pool) apportion(w *worker, st *step) {
	g, share := st.program, 0.0
	switch othersBad := g.bad - 1; {
	case g.good > 0:
		share = float64(g.good) / float64(g.good+othersBad)
		share *= share
	case othersBad > 0:
		// It fails wherever it has been tried, so the fault is the program's.
		for _, blamed := range g.blamed {
			blamed.health = health{}
			p.markDirty(blamed)
		}
		g.blamed = nil
	case w.health.streak > graceFailures && slices.ContainsFunc(p.roster, func(other *worker) bool {
		return other != w && other.open() && other.couldRun(st.Candidates)
	}):
		// Other workers could run the program but have been too busy to try it. Slow this one down until
		// they have.
		share = 0.5
	}
	if share > 0 {
		w.health.blame(share, p.settings.MinQuality)
		if !slices.Contains(g.blamed, w) {
			g.blamed = append(g.blamed, w)
		}
	}
}
