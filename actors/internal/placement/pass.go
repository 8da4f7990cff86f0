package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/limits"
)

// Pass is what one pass decided.
type Pass struct {
	Grants  []Grant
	Resumes []Resume
	// Recalls lists the workflows that are to take back what they sent ahead.
	Recalls []int64
	// Evictions lists the gangs that are to stop their surviving members, so that others can have the places.
	Evictions []Eviction
	// Windows must be committed no later than the grants.
	Windows []limits.Window
	// Wake, unless it is zero, is when the next pass is due even if nothing happens.
	Wake time.Time
}

func (pass *Pass) wakeBy(at time.Time) {
	if pass.Wake.IsZero() || at.Before(pass.Wake) {
		pass.Wake = at
	}
}

// Pass places every waiting job that fits. Its cost is proportional to the number of jobs that it places, times the
// logarithm of the number of different needs that are waiting.
func (p *Pool) Pass(now time.Time) Pass {
	var pass Pass
	p.SetTime(now)
	for len(p.resting) > 0 && !now.Before(p.resting[0].restUntil) {
		p.resting[0].resting = false
		p.markDirty(p.resting[0])
		p.resting = p.resting[1:]
	}
	p.followRoutes()
	p.limits.table.Advance(now)
	p.settleLines()
	p.reviewSuspects(now)
	p.resumeParents(&pass)
	p.placeGangs(now, &pass, true)
	p.placeJobs(now, p.order())
	p.placeGangs(now, &pass, false)
	p.sendAhead(now)
	p.recall(now, &pass)
	pass.Grants = p.issueGrants()
	p.reportGates(&pass)
	p.planSuspectReview(&pass)
	if len(p.resting) > 0 {
		pass.wakeBy(p.resting[0].restUntil)
	}
	return pass
}

// placeJobs gives each worker one job, in order, and repeats while anything fits.
func (p *Pool) placeJobs(now time.Time, order []*worker) {
	next := p.spare
	for placed := true; placed; {
		placed = false
		next = next[:0]
		for _, w := range order {
			ch := p.choose(now, w, order)
			if ch.entry != nil {
				p.carryOut(now, ch)
				placed = true
			}
			if ch.entry != nil || ch.deferred {
				next = append(next, w)
			}
		}
		if !p.transfersLeft() {
			p.starve(order)
			break
		}
		order, next = next, order
	}
	p.eligible, p.spare = order, next
}

func (p *Pool) carryOut(now time.Time, ch choice) {
	if len(ch.entry.Inputs) > 0 {
		p.placeNear(now, ch)
		return
	}
	if ch.entry.Step.IsResident() {
		ch = p.atIdleProgram(ch)
	}
	p.place(now, ch.worker, ch.entry, ch.candidate)
}

// available reports whether a worker may be given a job now, whatever the job.
func (p *Pool) available(w *worker) bool { return len(w.line) == 0 && p.takesJobs(w) }

// takesJobs is available, but for the parked jobs that want to go on.
func (p *Pool) takesJobs(w *worker) bool {
	return w.open() && !w.resting && p.canTransfer(w) && w.quality() >= p.settings.MinQuality &&
		(!w.health.onProbation || len(w.slots) == 0)
}

// order is the first tier of placement, which ranks the workers. It returns the eligible ones, best first, shuffled
// within groups of similar quality.
func (p *Pool) order() []*worker {
	eligible := p.eligible[:0]
	if !p.transfersLeft() {
		return eligible
	}
	p.feedStarved()
	// Parking can end a hold, which makes its worker dirty, so it must come before the list is taken.
	p.parkSaturated()
	changed := p.dirty
	if p.everyone {
		changed = p.roster
	}
	if len(p.classes) > 0 {
		for _, w := range changed {
			if p.available(w) && slices.ContainsFunc(p.indexes, func(x *index) bool { return w.hasRoomForOneOf(x.root) }) {
				eligible = append(eligible, w)
			}
		}
	}
	for _, w := range p.dirty {
		w.dirty = false
	}
	p.dirty = p.dirty[:0]
	p.everyone = false
	if len(eligible) < 2 {
		return eligible
	}
	// Shuffling first keeps workers of equal quality from always falling into the same group.
	p.shuffle(eligible)
	slices.SortStableFunc(eligible, func(a, b *worker) int { return cmp.Compare(b.quality(), a.quality()) })
	for group := range slices.Chunk(eligible, groupSize(len(eligible))) {
		p.shuffle(group)
	}
	return eligible
}

func (p *Pool) shuffle(workers []*worker) {
	p.random.Shuffle(len(workers), func(i, j int) { workers[i], workers[j] = workers[j], workers[i] })
}

func groupSize(workers int) int {
	groups := min(max((workers+2)/3, 1), 5)
	return max((workers+groups-1)/groups, 1)
}

// place gives a job of the entry a slot of its own.
func (p *Pool) place(now time.Time, w *worker, e *entry, candidate int) {
	st := e.step
	need := e.Step.Candidates[candidate].Need.On(w.Info)
	p.notePassedOver(now, w, e, need)
	p.noteGangPassedOver(st.flow)
	p.rest(now, w)
	// A job behind which others may be sent ahead joins no run, because its slot must be told apart from the others.
	pace := e.quickPace(w, candidate)
	resources, first := w.takeRoom(st, &e.Step.Candidates[candidate].Need)
	if run := w.runOn(e, need); run != nil && pace == 0 {
		p.widen(run.slot, 1)
		p.addAttempt(run)
		p.takeOne(e)
		return
	}
	place := p.newPlacement(w, e, candidate, resources)
	// Opening the slot changes the workflow's turn.
	since := p.placeInQueue(e)
	s := p.openSlot(w, st, place, e.Index)
	s.first = first
	if e.suspect && !s.suspect {
		s.markSuspect()
	}
	p.startGrant(s, e, candidate, place).booking.since = since
	if estimate := e.estimate(); estimate != noEstimate {
		s.due = now.Add(estimate)
	}
	if pace > 0 && !w.resting {
		s.pace = pace
		p.ahead.noteMoved(s)
	}
	p.takeOne(e)
}

func (p *Pool) rest(now time.Time, w *worker) {
	if wait := p.settings.AssignmentWait; wait > 0 && !w.resting {
		w.resting, w.restUntil, p.resting = true, now.Add(wait), append(p.resting, w)
	}
}

// NeedsPass reports whether something has happened that a further pass could use.
func (p *Pool) NeedsPass() bool {
	return p.transfersLeft() && len(p.dirty)+len(p.starved) > 0 && len(p.classes)+len(p.gangs) > 0
}
