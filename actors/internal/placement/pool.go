// Package placement decides which job runs where. It knows how many jobs of each step wait, not
// which, and has no clock or I/O: the Prorater feeds it and carries out what it grants.
package placement

import (
	"iter"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Settings are the rules of placement that users set.
type Settings struct {
	MaxTransfers   int
	MinQuality     float64
	AssignmentWait time.Duration
	FIFO           bool
	// Heartbeat is how long a worker may leave an assignment unconfirmed before it counts as silent.
	Heartbeat time.Duration
	// Lease is the length of an exclusive attempt's lease.
	Lease time.Duration
}

// Update holds the changes that one workflow reports to the pool. Its parts are applied in the order of the fields.
type Update struct {
	Workflow int64
	Bars     []StepBars
	Releases []Release
	// Withdrawn lists steps whose jobs no longer wait.
	Withdrawn []int
	Offers    []Offer
}

// Empty reports whether the update holds no changes.
func (u *Update) Empty() bool { return len(u.Bars)+len(u.Releases)+len(u.Withdrawn)+len(u.Offers) == 0 }

// Offer announces jobs of one step that have become ready. For a gang it stands for all the members that are not
// running.
type Offer struct {
	Step *plan.Step
	// Revival counts the retries of the step, so that a grant for an offer from before a retry can be told apart.
	Revival int32
	Count   int64
	// Index is set when the offer is a single job that is being tried again. Such a job may name a worker to Avoid, or
	// need to run Alone on one.
	Index int64
	Avoid string
	Alone bool
	// Bars are the job's own bars, which apply in addition to its step's.
	Bars []*wire.BarRecord
	// Unstarted is the attempt that the job was given and never began, if this update releases one.
	Unstarted uint64
	// Returned says that the attempt is known not to have begun, as opposed to having waited on a worker that was lost.
	Returned bool
	// since is the pool's turn at which the offer arrived. First-come sharing orders offers by it.
	since uint64
}

// Release frees an attempt's place. It has no Outcome if it never started.
type Release struct {
	Attempt uint64
	Outcome messages.Outcome
	Ran     time.Duration
	// Barred says that the failure has barred the worker from the step, so it must not also lower the worker's health.
	Barred bool
	// Keep reserves the place for the same member of a gang, until the gang starts, gives up its places or is
	// withdrawn.
	Keep bool
}

// Grant is room on one worker for a run of an offer's jobs. If its Placement is Ahead they all queue in that slot, and
// otherwise each has a slot of its own.
type Grant struct {
	// The run has Count attempts, whose ids count up from Attempt.
	Attempt   uint64
	Count     int
	Workflow  int64
	Step      int
	Revival   int32
	Index     int64
	Candidate int32
	Worker    string
	Placement *wire.Placement
	// Kept says that the member of a gang had this place before.
	Kept bool
}

// Each yields a grant of one for each job of the run.
func (g Grant) Each() iter.Seq[Grant] {
	return func(yield func(Grant) bool) {
		for i := range g.Count {
			one := g
			one.Attempt += uint64(i)
			one.Count = 1
			if i > 0 && !g.Placement.Ahead {
				one.Placement = proto.CloneOf(g.Placement)
				one.Placement.Slot = one.Attempt
			}
			if !yield(one) {
				return
			}
		}
	}
}

// Pool is the workers, what runs on them and what waits for them.
type Pool struct {
	settings    Settings
	random      *rand.Rand
	lastAttempt uint64
	// turn is a counter that orders events within the pool.
	turn uint64

	workers map[string]*worker
	// roster is sorted by name.
	roster []*worker
	// open counts the workers that take work.
	open int
	// A pass looks only at the workers in dirty, unless everyone is set, in which case it looks at all of them.
	dirty    []*worker
	everyone bool
	// resting holds the workers in their assignment wait, the first to wake first.
	resting []*worker
	// transfers counts the unconfirmed assignments of workers that are not silent.
	transfers int
	// starved holds the workers that may have room, but found the allowance for transfers used up.
	starved []*worker

	flows    map[int64]*flow
	classes  map[classKey]*class
	active   []*class
	lanes    map[laneKey]*lane
	entries  int
	slots    map[uint64]*slot
	attempts map[uint64]booking
	programs map[string]*program
	ahead    aheadState
	routing  routing
	// gangs holds the gangs that are waiting for places, the oldest first.
	gangs []*gang
	// visited is where in the roster the last tick ended.
	visited int
	// lastGrants is the number of grants in the last pass that made any. It is used to size the next pass's slice.
	lastGrants int
}

// slot is a reservation of resources on a worker, for one attempt or for several in a row.
type slot struct {
	id       uint64
	worker   *worker
	step     *step
	grant    Grant
	attempts int
	// since is the arrival turn of the offer from which the slot was last filled.
	since uint64
	// due is when the slot is expected to be free, or zero if its job has no estimate.
	due time.Time
	// at is its place in worker.slots.
	at int
}

type booking struct {
	slot        *slot
	unconfirmed bool
}

// New makes an empty pool. Attempt ids count up from lastAttempt.
func New(settings Settings, random *rand.Rand, lastAttempt uint64) *Pool {
	return &Pool{
		settings: settings, random: random, lastAttempt: lastAttempt,
		workers: map[string]*worker{}, flows: map[int64]*flow{}, classes: map[classKey]*class{}, lanes: map[laneKey]*lane{},
		slots: map[uint64]*slot{}, attempts: map[uint64]booking{}, programs: map[string]*program{},
		routing: routing{bars: map[int64]map[int][]*wire.BarRecord{}},
	}
}

// Apply takes in a workflow's update.
func (p *Pool) Apply(update Update) {
	for i, offer := range update.Offers {
		if b, known := p.attempts[offer.Unstarted]; known {
			update.Offers[i].since = b.slot.since
		}
	}
	for _, changed := range update.Bars {
		p.setBars(update.Workflow, changed)
	}
	for _, release := range update.Releases {
		p.release(release)
	}
	for _, number := range update.Withdrawn {
		p.withdraw(update.Workflow, number)
	}
	for _, offer := range update.Offers {
		if offer.Step.IsGang() {
			p.enqueueGang(update.Workflow, offer)
		} else {
			p.enqueue(update.Workflow, offer)
		}
	}
}

// Adopt books an attempt that was placed before this pool was made.
func (p *Pool) Adopt(planned *plan.Step, grant Grant) {
	s := p.slots[grant.Placement.Slot]
	if s == nil {
		s = p.occupy(p.worker(grant.Worker), p.step(grant.Workflow, planned), grant)
		p.turn++
		s.since = p.turn
	}
	p.book(s, grant.Attempt, false)
}

// Confirm notes that a worker has received these attempts.
func (p *Pool) Confirm(attempts []uint64) {
	for _, id := range attempts {
		if b := p.attempts[id]; b.unconfirmed {
			p.attempts[id] = booking{slot: b.slot}
			p.confirm(b.slot.worker)
		}
	}
}

// tickWorkers is how many workers a tick visits. A larger pool takes several ticks to visit them all.
const tickWorkers = 512

// Tick updates what depends on the passing of time, such as workers' health and silence and the holds on them. The next
// pass looks at the workers that it visited.
func (p *Pool) Tick(now time.Time) {
	for range min(tickWorkers, len(p.roster)) {
		p.visited = (p.visited + 1) % len(p.roster)
		w := p.roster[p.visited]
		if !w.lastTick.IsZero() {
			w.health.recover(now.Sub(w.lastTick))
			p.noteTimeAway(w, now.Sub(w.lastTick))
		}
		w.lastTick = now
		p.watchSilence(now, w)
		p.markDirty(w)
	}
	for _, c := range p.active {
		p.reviewHold(now, c)
	}
	p.doubtGangs()
}

func (p *Pool) occupy(w *worker, st *step, grant Grant) *slot {
	s := &slot{id: grant.Placement.Slot, worker: w, step: st, grant: grant, at: len(w.slots)}
	p.slots[s.id], w.slots = s, append(w.slots, s)
	w.use(grant.Placement, 1)
	st.slots++
	if st.gang != nil {
		st.gang.places[grant.Index-1] = s
	}
	st.program.on(w, func(r *trackRecord) { r.running++ })
	p.reweigh(st.flow, weight(grant.Placement.Resources))
	return s
}

func (p *Pool) book(s *slot, attempt uint64, unconfirmed bool) {
	p.attempts[attempt] = booking{s, unconfirmed}
	s.attempts++
	if s.attempts > 1 {
		p.ahead.count(s.step.flow, 1)
	}
	if unconfirmed {
		s.worker.unconfirmed++
		if !s.worker.silent {
			p.transfers++
		}
	}
}

func (p *Pool) release(release Release) {
	b, known := p.attempts[release.Attempt]
	if !known {
		return
	}
	delete(p.attempts, release.Attempt)
	s, w, st := b.slot, b.slot.worker, b.slot.step
	if b.unconfirmed {
		p.confirm(w)
	}
	p.learn(w, st, release)
	s.attempts--
	if s.attempts > 0 {
		p.ahead.count(st.flow, -1)
		if release.Outcome != 0 {
			p.ahead.refillable = append(p.ahead.refillable, s)
		}
	} else if !release.Keep || st.gang.evicted {
		p.vacate(s)
	}
}

func (p *Pool) vacate(s *slot) {
	w, st := s.worker, s.step
	if st.gang != nil {
		st.gang.places[s.grant.Index-1] = nil
		p.doubtGangs()
	}
	w.slots = without(w.slots, s.at, func(s *slot) *int { return &s.at })
	delete(p.slots, s.id)
	w.use(s.grant.Placement, -1)
	w.freed++
	st.slots--
	st.program.on(w, func(r *trackRecord) { r.running-- })
	p.reweigh(st.flow, -weight(s.grant.Placement.Resources))
	p.unpark(st)
	p.markDirty(w)
	p.dropIfIdle(st)
	p.dropIfGone(w)
}

// weight is how much a job counts towards its workflow's fair share. A job that asks for no resources still counts as
// 1.
func weight(r *messages.Resources) int64 { return 1 + r.MilliCpus + r.MilliGpus }
