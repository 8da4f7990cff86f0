package placement

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/muster/muster/actors/internal/plan"
)

// The queue is arranged so that a worker finds its job without looking at the others. Waiting jobs
// with the same needs form a class. A class ranks its lanes, one for each workflow, and a lane ranks
// its entries, one for each offer. So a choice compares only the tops of the classes that fit.

// flow is a workflow that has jobs waiting or placed.
type flow struct {
	id    int64
	steps map[int]*step
	lanes []*lane
	held  int64
	// Flows are ranked by major and then minor. Under fair sharing these are the weight that the flow holds and its
	// last turn. Under first-come sharing only minor is set, to the arrival of its oldest waiting job.
	major int64
	minor uint64
	// arrivals holds the flow's entries, oldest first. It is kept only under first-come sharing.
	arrivals []*entry
	// ahead counts its attempts that queue behind another in a slot.
	ahead    int
	recalled bool
}

func (f *flow) compare(other *flow) int {
	return cmp.Or(cmp.Compare(f.major, other.major), cmp.Compare(f.minor, other.minor), cmp.Compare(f.id, other.id))
}

// step is a step that has jobs waiting or placed.
type step struct {
	// Step is the step as planned, or a copy of it with the bars that are in force.
	*plan.Step
	routing stepRouting
	flow    *flow
	program *program
	slots   int
	entries []*entry
	// parked holds the entries that are out of their lanes because the step is at max_parallel.
	parked []*entry
	// mean is how long its jobs have lately taken; zero until one has succeeded.
	mean time.Duration
	gang *gang
}

func (s *step) saturated() bool { return s.Spec.MaxParallel > 0 && s.slots >= int(s.Spec.MaxParallel) }

// entry holds the jobs of an offer that are still waiting.
type entry struct {
	Offer
	step *step
	// lane is nil while it is parked.
	lane *lane
	// at is its place in the lane, and inStep its place in step.entries.
	at, inStep int
}

// urgency compares two entries of one workflow by priority and then by longest remaining path. The more urgent sorts
// first.
func (e *entry) urgency(other *entry) int {
	return cmp.Or(cmp.Compare(other.Step.Spec.Priority, e.Step.Spec.Priority), cmp.Compare(other.Step.Path, e.Step.Path))
}

// before orders the entries of one workflow. Within a step, a job that is tried again comes before the untried ones,
// whose Index of 0 wraps to the largest value.
func (e *entry) before(other *entry) bool {
	return cmp.Or(e.urgency(other), cmp.Compare(e.Step.Number, other.Step.Number),
		cmp.Compare(uint64(e.Index-1), uint64(other.Index-1))) < 0
}

func (e *entry) place() *int { return &e.at }

type lane struct {
	flow    *flow
	class   *class
	entries ranking[*entry]
	// at is its place in the class, and inFlow its place in flow.lanes.
	at, inFlow int
}

type laneKey struct {
	flow  *flow
	class *class
}

// without removes an element that knows its place from a list whose order does not matter.
func without[T any](list []T, at int, place func(T) *int) []T {
	last := len(list) - 1
	list[at], *place(list[last]) = list[last], at
	clear(list[last:])
	return list[:last]
}

func (l *lane) before(other *lane) bool { return l.flow.compare(other.flow) < 0 }
func (l *lane) place() *int             { return &l.at }

type classKey struct {
	needs, avoid string
	alone        bool
}

type class struct {
	classKey
	candidates []plan.Candidate
	lanes      ranking[*lane]
	hold       hold
	// at is its place in Pool.active.
	at int
}

func (c *class) top() *entry { return c.lanes.top().entries.top() }

// queued reports whether the class has waiting jobs, as opposed to being a placeholder that holds a worker for a gang.
func (c *class) queued() bool { return len(c.lanes) > 0 }

// outranks decides between two jobs for one worker, which is the second tier of placement. It compares their workflows
// first, and then the jobs.
func (e *entry) outranks(other *entry) bool {
	if e.step.flow != other.step.flow {
		return e.step.flow.compare(other.step.flow) < 0
	}
	return e.before(other)
}

func (p *Pool) step(workflow int64, planned *plan.Step) *step {
	f := p.flows[workflow]
	if f == nil {
		f = &flow{id: workflow, steps: map[int]*step{}}
		p.flows[workflow] = f
		p.reweigh(f, 0)
	}
	st := f.steps[planned.Number]
	if st == nil {
		st = &step{flow: f, program: p.program(planned.Program)}
		f.steps[planned.Number] = st
		if planned.IsGang() {
			st.gang = &gang{step: st, places: make([]*slot, planned.Jobs)}
		}
		if bars := p.routing.bars[workflow][planned.Number]; len(bars) > 0 {
			p.loadBars(st, bars)
		}
	}
	if st.routing.planned != planned {
		st.routing.planned = planned
		st.routing.routes = nil
		st.Step = planned
		if st.routing.listed {
			p.routing.version++
		}
	}
	return st
}

func (p *Pool) dropIfIdle(st *step) {
	if st.slots > 0 || len(st.entries) > 0 || st.gang != nil && st.gang.waiting {
		return
	}
	p.dropProgram(st.program)
	delete(st.flow.steps, st.Number)
	if len(st.flow.steps) == 0 {
		delete(p.flows, st.flow.id)
	}
}

// reweigh changes the weight that a flow holds, and updates its rank.
func (p *Pool) reweigh(f *flow, by int64) {
	f.held += by
	if p.settings.FIFO {
		for len(f.arrivals) > 0 && f.arrivals[0].Count == 0 {
			f.arrivals = f.arrivals[1:]
		}
		if len(f.arrivals) == 0 || f.arrivals[0].since == f.minor {
			return
		}
		f.minor = f.arrivals[0].since
	} else {
		p.turn++
		f.major, f.minor = f.held, p.turn
	}
	if len(p.flows) > 1 {
		for _, l := range f.lanes {
			l.class.lanes.reorder(l)
		}
	}
}

func (p *Pool) enqueue(workflow int64, offer Offer) {
	st := p.step(workflow, offer.Step)
	e := &entry{Offer: offer, step: st, inStep: len(st.entries)}
	if len(offer.Bars) > 0 {
		p.listAsBarred(st)
	}
	if st.routing.listed {
		e.Step = p.route(st, offer.Bars).step
	}
	st.entries = append(st.entries, e)
	p.entries++
	p.arrive(e)
	if st.saturated() {
		st.parked = append(st.parked, e)
	} else {
		p.enter(e)
	}
}

// arrive records when an entry arrived, for first-come sharing. A job that was taken back keeps its original time.
func (p *Pool) arrive(e *entry) {
	if f := e.step.flow; p.settings.FIFO {
		p.turn++
		e.since = cmp.Or(e.since, p.turn)
		at := sort.Search(len(f.arrivals), func(i int) bool { return f.arrivals[i].since > e.since })
		f.arrivals = slices.Insert(f.arrivals, at, e)
		p.reweigh(f, 0)
	}
}

func (p *Pool) enter(e *entry) {
	key, f := classKey{e.Step.Class, e.Avoid, e.Alone}, e.step.flow
	c := p.classes[key]
	if c == nil {
		c = &class{classKey: key, candidates: e.Step.Candidates, at: len(p.active)}
		p.classes[key], p.active, p.everyone = c, append(p.active, c), true
	}
	e.lane = p.lanes[laneKey{f, c}]
	if e.lane == nil {
		e.lane = &lane{flow: f, class: c, inFlow: len(f.lanes)}
		p.lanes[laneKey{f, c}], f.lanes = e.lane, append(f.lanes, e.lane)
		c.lanes.add(e.lane)
	}
	e.lane.entries.add(e)
}

func (p *Pool) leave(e *entry) {
	l := e.lane
	if l == nil {
		return
	}
	e.lane = nil
	l.entries.remove(e)
	if len(l.entries) > 0 {
		return
	}
	c := l.class
	l.flow.lanes = without(l.flow.lanes, l.inFlow, func(l *lane) *int { return &l.inFlow })
	delete(p.lanes, laneKey{l.flow, c})
	c.lanes.remove(l)
	if len(c.lanes) == 0 {
		p.endHold(c)
		delete(p.classes, c.classKey)
		p.active = without(p.active, c.at, func(c *class) *int { return &c.at })
	}
}

// take counts jobs of an entry as gone from the queue.
func (p *Pool) take(e *entry, n int64) {
	e.Count -= n
	if e.Count > 0 {
		return
	}
	p.leave(e)
	st := e.step
	st.entries = without(st.entries, e.inStep, func(e *entry) *int { return &e.inStep })
	p.entries--
	if p.settings.FIFO {
		p.reweigh(st.flow, 0)
	}
}

// parkSaturated removes from the top of each class the entries whose steps are at max_parallel. An entry is parked only
// when it reaches the top, so that a step with many entries pays for them one at a time.
func (p *Pool) parkSaturated() {
	for i := 0; i < len(p.active); {
		if e := p.active[i].top(); e.step.saturated() {
			p.leave(e)
			e.step.parked = append(e.step.parked, e)
		} else {
			i++
		}
	}
}

// unpark brings back one entry, for the one job that the step may now start.
func (p *Pool) unpark(st *step) {
	for len(st.parked) > 0 {
		e := st.parked[len(st.parked)-1]
		st.parked = st.parked[:len(st.parked)-1]
		if e.Count > 0 {
			p.enter(e)
			return
		}
	}
}

func (p *Pool) withdraw(workflow int64, number int) {
	f := p.flows[workflow]
	if f == nil || f.steps[number] == nil {
		return
	}
	st := f.steps[number]
	if st.gang != nil {
		p.withdrawGang(st.gang)
		return
	}
	for len(st.entries) > 0 {
		p.take(st.entries[0], st.entries[0].Count)
	}
	st.parked = nil
	p.dropIfIdle(st)
}
