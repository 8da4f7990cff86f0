package placement

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/ranking"
	"github.com/muster/muster/messages"
)

// The queue is arranged so that a worker finds its job without looking at the others. Waiting jobs
// with the same needs form a class. A class ranks its lanes, one for each workflow, and a lane ranks
// its entries, one for each offer. An index finds the best of the classes that fit.

// A workflow's rank changes with each job that starts or ends, and all the classes that it shares must follow. So it
// shares at most commonLanes of them. Its further needs get classes of its own, in a private index, whose order does not
// depend on its rank.
const commonLanes = 16

// flow is a workflow that has jobs waiting or placed.
type flow struct {
	id    int64
	steps int
	// lanes holds its lanes in common classes, and private its other classes.
	lanes   []*lane
	private index
	// seats holds its places in the lines of limits and rates, as far as their ranks follow its own.
	seats []*seat
	held  int64
	// weight is in thousandths.
	weight int64
	standing
	// user is nil unless the pool is divided among users.
	user *user
	// arrivals holds the flow's entries, oldest first. It is kept only under first-come sharing.
	arrivals []*entry
	// reuse has a record, by step number, for each step that has had a check or a reuse.
	reuse map[int]reuseRecord
}

type stepKey struct {
	workflow int64
	number   int
	check    bool
}

func keyOf(workflow int64, planned *plan.Step) stepKey {
	return stepKey{workflow, planned.Number, planned.CheckOf != nil}
}

// step is a step that has jobs waiting or placed.
type step struct {
	// Step is the step as planned, or a copy of it with the bars that are in force.
	*plan.Step
	routing stepRouting
	flow    *flow
	program *program
	// gates is nil unless it has limits or rates.
	gates limits.Gates
	// slots counts the slots that it holds, attempts its jobs that are placed, and waiting those in its entries.
	slots, attempts int
	waiting         int64
	entries         []*entry
	// An entry that is in a lane is also in queued, and one that is out of it because the step is at max_parallel in parked.
	queued, parked []*entry
	// parkedSnoozers stands in for parked for the jobs that have snoozed, which take turns.
	parkedSnoozers []*entry
	// parkedFresh does so for the jobs that have an entry each only because of their inputs, which keep their order.
	parkedFresh []*entry
	// parkedRungs does so for the jobs that have run out of memory.
	parkedRungs []parkedRung
	// byHome lists the entries with large inputs by the workers that held the most of those when they came. Some may be used up.
	byHome map[string][]*entry
	// untried is the latest entry of jobs that are not being tried again. It may have been used up.
	untried *entry
	dropped bool
	// mean is how long its jobs have lately taken; zero until one has succeeded.
	mean time.Duration
	gang *gang
	parentsOfStep
}

func (s *step) saturated() bool {
	return s.Spec.MaxParallel > 0 && s.slots+s.parents >= int(s.Spec.MaxParallel) || s.parents >= messages.MaxParkedOfStep
}

// entry holds the jobs of an offer that are still waiting.
type entry struct {
	Offer
	step *step
	// lane is nil while it is parked, or waits for a limit or a rate.
	lane *lane
	// waiter is set while it is in a line.
	waiter *waiter
	// at is its place in the lane, inStep its place in step.entries, and inQueued its place in step.queued.
	at, inStep, inQueued int
	// wokeAt is the pool's turn at which a job came back from a snooze, and zero for any other.
	wokeAt uint64
	suspicion
}

// urgency compares two steps of one workflow by priority and then by longest remaining path. The more urgent sorts
// first.
func urgency(a, b *plan.Step) int {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(b.Path, a.Path))
}

func (e *entry) estimate() time.Duration {
	if estimate := e.Step.Spec.Estimate; estimate != nil {
		return estimate.AsDuration()
	}
	return noEstimate
}

// Before orders the entries of one workflow. Within a step, a job that is tried again comes before the untried ones,
// whose Index of 0 wraps to the largest value. Jobs that have snoozed come last within their priority, in the order in which
// they woke. They can come back without end, and may be waiting for what the other jobs do.
func (e *entry) Before(other *entry) bool {
	if e.wokeAt != other.wokeAt && e.Step.Spec.Priority == other.Step.Spec.Priority {
		return e.wokeAt < other.wokeAt
	}
	return cmp.Or(urgency(e.Step, other.Step), cmp.Compare(e.Step.Number, other.Step.Number),
		cmp.Compare(uint64(e.Index-1), uint64(other.Index-1))) < 0
}

func (e *entry) Place() *int { return &e.at }

type lane struct {
	flow    *flow
	class   *class
	entries ranking.Heap[*entry]
	// at is its place in the class.
	at int
}

// without removes an element that knows its place from a list whose order does not matter.
func without[T any](list []T, at int, place func(T) *int) []T {
	last := len(list) - 1
	list[at], *place(list[last]) = list[last], at
	clear(list[last:])
	return list[:last]
}

func (l *lane) Before(other *lane) bool { return l.flow.compare(other.flow) < 0 }
func (l *lane) Place() *int             { return &l.at }

type classKey struct {
	needs, avoid string
	time         time.Duration
	alone, apart bool
	// owner is nil for a class that workflows share.
	owner *flow
	// user is that of all its workflows.
	user *user
}

type class struct {
	classKey
	candidates []plan.Candidate
	lanes      ranking.Heap[*lane]
	hold       hold
	// serial orders classes by age.
	serial uint64
	node
}

func (c *class) top() *entry { return c.lanes.Top().entries.Top() }

// queued reports whether the class has waiting jobs, as opposed to being a placeholder that holds a worker for a gang.
func (c *class) queued() bool { return len(c.lanes) > 0 }

// outranks decides between two jobs for one worker, which is the second tier of placement. It compares their workflows
// first, and then the jobs.
func (e *entry) outranks(other *entry) bool {
	if e.step.flow != other.step.flow {
		return e.step.flow.compare(other.step.flow) < 0
	}
	return e.Before(other)
}

func (p *Pool) step(workflow int64, planned *plan.Step) *step {
	f := p.flow(workflow, Share{})
	key := keyOf(workflow, planned)
	st := p.steps[key]
	if st == nil {
		st = &step{flow: f, program: p.program(planned.Program)}
		p.steps[key] = st
		f.steps++
		p.useGates(st, planned.Spec)
		if planned.IsGang() {
			st.gang = &gang{step: st, places: make([]*slot, planned.Jobs)}
		}
		if bars := p.routing.bars[workflow][planned.Number]; len(bars) > 0 && !key.check {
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
	if st.slots > 0 || st.attempts > 0 || st.parents > 0 || len(st.entries) > 0 || st.gang != nil && st.gang.waiting {
		return
	}
	p.dropProgram(st.program)
	p.limits.table.Release(st.gates)
	st.dropped = true
	delete(p.steps, keyOf(st.flow.id, st.Step))
	st.flow.steps--
	if st.flow.steps == 0 {
		p.dropFlow(st.flow)
	}
}

// reweigh changes how much a flow holds, and updates its rank.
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
		p.takeTurn(f, by)
	}
	p.rerank(f)
}

func (p *Pool) rerank(f *flow) {
	for _, s := range f.seats {
		s.rerank()
	}
	if f.user != nil {
		for _, l := range f.user.lines {
			l.touch()
		}
	}
	if len(p.flows) == 1 {
		return
	}
	for _, l := range f.lanes {
		l.class.lanes.Reorder(l)
		p.noteTop(l.class)
	}
}

// noteTop must be called when another job may have come to the top of a class, or the top job's rank has changed or its
// step has reached max_parallel.
func (p *Pool) noteTop(c *class) {
	c.invalidate()
	if c.top().step.saturated() {
		p.blocked = append(p.blocked, c)
	}
}

func (p *Pool) enqueue(workflow int64, offer Offer) {
	st := p.step(workflow, offer.Step)
	if st.absorb(offer) {
		return
	}
	e := &entry{Offer: offer, step: st, inStep: len(st.entries)}
	if offer.Index == 0 {
		st.untried = e
	}
	if offer.Snoozed {
		p.turn++
		e.wokeAt = p.turn
	}
	if len(offer.Bars) > 0 || offer.Outgrown > 0 {
		p.listAsBarred(st)
	}
	if st.routing.listed {
		e.Step = p.route(st, offer.Bars, offer.Outgrown).step
	}
	st.entries = append(st.entries, e)
	st.waiting += e.Count
	p.entries++
	p.arrive(e)
	p.noteSuspect(e)
	if len(e.Inputs) > 0 {
		p.noteHomes(e)
	}
	if st.saturated() {
		st.park(e)
	} else {
		p.enter(e)
	}
}

// absorb adds an offer to the entry of like jobs, if one is waiting. A step that follows another offers its jobs one by one,
// and would otherwise have an entry for each.
func (s *step) absorb(offer Offer) bool {
	e := s.untried
	if offer.Index != 0 || e == nil || e.Count == 0 || e.Revival != offer.Revival || !e.entered() && !s.saturated() {
		return false
	}
	e.Count += offer.Count
	s.waiting += offer.Count
	return true
}

// placeInQueue is what arrive needs in order to put a job of the entry back where it is now.
func (p *Pool) placeInQueue(e *entry) uint64 {
	if p.settings.FIFO {
		return e.since
	}
	return e.step.flow.minor
}

// arrive records when an entry arrived. A job that was taken back keeps its turn, though under fair sharing only if its
// workflow has no other job running.
func (p *Pool) arrive(e *entry) {
	f := e.step.flow
	if !p.settings.FIFO {
		if e.since != 0 {
			p.regainTurn(f, e.since)
		}
		return
	}
	p.turn++
	e.since = cmp.Or(e.since, p.turn)
	at := sort.Search(len(f.arrivals), func(i int) bool { return f.arrivals[i].since > e.since })
	f.arrivals = slices.Insert(f.arrivals, at, e)
	p.reweigh(f, 0)
}

// takeOne counts a job as placed, which settles any grievance of its class.
func (p *Pool) takeOne(e *entry) {
	if e.lane != nil {
		p.endHold(e.lane.class)
	}
	p.takeGates(e)
	p.take(e, 1)
}

// take counts jobs of an entry as gone from the queue.
func (p *Pool) take(e *entry, n int64) {
	st := e.step
	e.Count -= n
	st.waiting -= n
	if e.Count > 0 {
		return
	}
	p.leave(e)
	st.entries = without(st.entries, e.inStep, func(e *entry) *int { return &e.inStep })
	p.entries--
	if p.settings.FIFO {
		p.reweigh(st.flow, 0)
	}
}

func (p *Pool) withdraw(key stepKey) {
	st := p.steps[key]
	if st == nil {
		return
	}
	if st.gang != nil {
		p.withdrawGang(st.gang)
		return
	}
	for len(st.entries) > 0 {
		p.take(st.entries[0], st.entries[0].Count)
	}
	st.parked, st.parkedSnoozers, st.parkedFresh, st.byHome = nil, nil, nil, nil
	st.parkedRungs = nil
	p.dropIfIdle(st)
}
