package placement

import (
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// slot is a reservation of resources on a worker. It serves one attempt, or several in a row. The slots of a run are
// all alike, so one value stands for them all; no job is sent ahead to those.
type slot struct {
	// id is zero until the end of the pass that opened the slot.
	id        uint64
	worker    *worker
	instance  uint64
	resources *messages.Resources
	// alone says that it still has the worker to itself, as it has had for aloneFor.
	alone, suspect bool
	aloneFor       time.Duration
	// width is how many slots this stands for.
	width int
	// step is the holder, towards whose max_parallel and fair share the slot counts, and record is how its program has
	// done on the worker. It is the step of the first attempt.
	step   *step
	record *trackRecord
	// rank is that of the gang's member whose place this is.
	rank int
	// bookings are in the order in which they are to run. The first has an attempt left; later ones may have none.
	bookings []*booking
	attempts int
	// due is when the slot is expected to be free, or zero if its job has no estimate.
	due time.Time
	// first is that of the resident program that serves it.
	first firstJob
	// at is its place in worker.slots.
	at int
	backlog
}

// booking is the pool's record of a grant.
type booking struct {
	slot  *slot
	step  *step
	first uint64
	// states has one element for each attempt, and live counts those that are not released.
	states []attemptState
	live   int
	// since is its place in the queue, to which a job returns if it never starts.
	since uint64
	// harmless is that of the entry from which it came.
	harmless        bool
	ahead, recalled bool
	onlyCheck       bool
	// delivery is nil unless it is a single job with large inputs.
	delivery *delivery
	// entry is set only during the pass that makes the grant, while more jobs of that entry can join it.
	entry *entry
}

type attemptState uint8

const (
	released attemptState = iota
	unconfirmed
	confirmed
)

func (b *booking) holds(attempt uint64) bool {
	return attempt >= b.first && attempt-b.first < uint64(len(b.states)) && b.states[attempt-b.first] != released
}

// Adopt books attempts that were placed before this pool was made. Those that share a slot may come in any order.
func (p *Pool) Adopt(planned *plan.Step, grant Grant) {
	place := grant.Placement
	if place.OnlyCheck && planned.Check != nil {
		planned = planned.Check
	}
	st := p.step(grant.Workflow, planned)
	for i := range uint64(grant.Count) {
		id := place.Slot
		if !place.Ahead {
			id += i
		}
		s := p.adopted[id]
		if s == nil {
			s = p.openSlot(p.worker(grant.Worker), st, place, grant.Index)
			s.id = id
			s.adopted = true
			p.adopted[id] = s
		}
		p.turn++
		b := &booking{slot: s, step: st, first: grant.Attempt + i, states: []attemptState{confirmed}, since: p.turn, ahead: place.Ahead, onlyCheck: place.OnlyCheck}
		if b.ahead {
			s.bookings = append(s.bookings, b)
		} else {
			s.bookings = slices.Insert(s.bookings, 0, b)
		}
		p.countAttempts(b, 1)
		p.ledger.add(b)
		p.limits.table.Occupy(st.gates)
		p.handOver(s)
	}
}

// Confirm notes that a worker has received these attempts.
func (p *Pool) Confirm(attempts []uint64) {
	for _, id := range attempts {
		if b := p.ledger.find(id); b != nil && b.states[id-b.first] == unconfirmed {
			b.states[id-b.first] = confirmed
			p.confirm(b.slot.worker)
		}
	}
}

// openSlot takes room for one job. The index matters only for a member of a gang.
func (p *Pool) openSlot(w *worker, st *step, place *wire.Placement, index int64) *slot {
	s := &slot{
		worker: w, instance: place.Instance, resources: place.Resources, alone: place.Alone,
		step: st, record: st.program.recordOn(w), at: len(w.slots),
	}
	w.slots = append(w.slots, s)
	if st.gang != nil {
		s.rank = int(index - 1)
		st.gang.places[s.rank] = s
	}
	if s.alone {
		s.markSuspect()
		p.suspects.alone = append(p.suspects.alone, s)
	}
	p.widen(s, 1)
	return s
}

// widen takes the resources of one more slot like s, or with a sign of -1 gives those of one back.
func (p *Pool) widen(s *slot, sign int) {
	s.width += sign
	s.worker.used.Add(s.resources, int64(sign))
	if s.alone {
		s.worker.alone += sign
	}
	p.charge(s, sign)
}

// charge counts a slot against its holder, or with a sign of -1 no longer does.
func (p *Pool) charge(s *slot, sign int) {
	st := s.step
	st.slots += sign
	st.program.change(s.record, func(r *trackRecord) { r.running += sign })
	p.reweigh(s.payer(), int64(sign)*weight(s.resources))
	p.noteSaturation(st)
}

// noteSaturation must be called when a step may have become saturated.
func (p *Pool) noteSaturation(st *step) {
	if st.saturated() {
		for _, e := range st.queued {
			p.noteTop(e.lane.class)
		}
	}
}

// handOver makes the step of a slot's first attempt its holder.
func (p *Pool) handOver(s *slot) {
	for s.bookings[0].live == 0 {
		s.bookings = s.bookings[1:]
	}
	next := s.bookings[0].step
	if next == s.step {
		return
	}
	p.charge(s, -1)
	s.step, s.record = next, next.program.recordOn(s.worker)
	p.charge(s, 1)
}

func (p *Pool) countAttempts(b *booking, by int) {
	s := b.slot
	b.live += by
	b.step.attempts += by
	s.attempts += by
	p.ahead.crowded.set(s, &s.inCrowded, s.attempts > s.width)
}

func (p *Pool) release(release Release) {
	if pa := p.parents.byAttempt[release.Attempt]; pa != nil {
		p.seat(pa)
	}
	b := p.ledger.find(release.Attempt)
	if b == nil {
		return
	}
	s, st := b.slot, b.step
	state := &b.states[release.Attempt-b.first]
	if *state == unconfirmed {
		p.confirm(s.worker)
	}
	*state = released
	p.countAttempts(b, -1)
	p.releaseGates(st, release)
	ranNothing := st.learnReuse(b.onlyCheck, release)
	if !ranNothing {
		p.learn(s, st, release)
	}
	if b.delivery != nil {
		p.settleDelivery(s.worker, b.delivery, !ranNothing && release.Outcome != messages.Outcome_OUTCOME_UNSPECIFIED)
	}
	if b.live == 0 {
		// A closed booking may stay in a list for a while, and must not keep a whole plan in memory.
		b.slot, b.step = nil, nil
		p.ledger.noteClosed(b)
	}
	switch {
	case s.attempts >= s.width:
		p.passToLastJob(s)
		p.handOver(s)
		if release.Outcome != 0 {
			p.ahead.noteMoved(s)
		}
		p.dropIfIdle(st)
	case release.Keep && !st.gang.evicted:
		s.bookings = nil
	default:
		if st.IsResident() && !ranNothing && !release.Barred {
			p.leaveProgram(s)
		}
		p.vacate(s)
	}
}

// vacate frees one of the slots that s stands for.
func (p *Pool) vacate(s *slot) {
	w, st := s.worker, s.step
	p.widen(s, -1)
	w.freed++
	p.unpark(st)
	p.markDirty(w)
	if s.width > 0 {
		return
	}
	if s.suspect {
		w.suspects--
	}
	if st.gang != nil {
		st.gang.places[s.rank] = nil
		p.doubtGangs()
	}
	w.slots = without(w.slots, s.at, func(s *slot) *int { return &s.at })
	if s.adopted {
		delete(p.adopted, s.id)
	}
	p.ahead.hungry.set(s, &s.inHungry, false)
	p.dropIfIdle(st)
	p.dropIfGone(w)
}

// weight is how much a job counts towards its workflow's fair share. A job that asks for no resources still counts as
// 1.
func weight(r *messages.Resources) int64 { return 1 + r.MilliCpus + r.MilliGpus }
