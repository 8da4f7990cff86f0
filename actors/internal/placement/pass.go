package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Pass is what one pass decided.
type Pass struct {
	Grants []Grant
	// Recalls lists the workflows that are to take back what they sent ahead.
	Recalls []int64
	// Evictions lists the gangs that are to stop their surviving members, so that others can have the places.
	Evictions []Eviction
	// Wake is when the next worker's assignment wait ends, if one does.
	Wake time.Time
}

// Pass places every waiting job that fits. Its cost is proportional to the number of jobs
// that it places, times the number of different needs that are waiting.
func (p *Pool) Pass(now time.Time) Pass {
	var pass Pass
	for len(p.resting) > 0 && !now.Before(p.resting[0].restUntil) {
		p.resting[0].resting = false
		p.markDirty(p.resting[0])
		p.resting = p.resting[1:]
	}
	p.followRoutes()
	p.placeGangs(now, &pass, true)
	order := p.order(now)
	idle := len(p.active) == 0 && slices.ContainsFunc(order, p.available)
	var next []*worker
	for placed := len(p.active) > 0; placed; {
		placed = false
		next = next[:0]
		for _, w := range order {
			e, candidate, deferred := p.choose(now, w, order)
			if e != nil {
				if pass.Grants == nil {
					pass.Grants = make([]Grant, 0, p.lastGrants)
				}
				pass.Grants, placed = append(pass.Grants, p.place(now, w, e, candidate)), true
			}
			if e != nil || deferred {
				next = append(next, w)
			}
		}
		if !p.transfersLeft() {
			p.starve(order)
			break
		}
		order, next = next, order
	}
	p.placeGangs(now, &pass, false)
	p.sendAhead(&pass, idle)
	p.lastGrants = cmp.Or(len(pass.Grants), p.lastGrants)
	if len(p.resting) > 0 {
		pass.Wake = p.resting[0].restUntil
	}
	return pass
}

// available reports whether a worker may be given a job now, whatever the job.
func (p *Pool) available(w *worker) bool {
	return w.open() && !w.resting && p.canTransfer(w) && w.quality() >= p.settings.MinQuality &&
		(!w.health.onProbation || len(w.slots) == 0)
}

// order is the first tier of placement, which ranks the workers. It returns the eligible ones, best first, shuffled
// within groups of similar quality.
func (p *Pool) order(now time.Time) []*worker {
	if !p.transfersLeft() {
		return nil
	}
	p.feedStarved()
	// Parking can end a hold, which makes its worker dirty, so it must come before the list is taken.
	p.parkSaturated()
	eligible := p.dirty
	for _, w := range eligible {
		w.dirty = false
	}
	if p.everyone && len(p.active) > 0 {
		eligible = slices.Clone(p.roster)
	}
	p.dirty = nil
	p.everyone = false
	if len(p.active) == 0 {
		return eligible
	}
	eligible = slices.DeleteFunc(eligible, func(w *worker) bool {
		return !p.available(w) || !slices.ContainsFunc(p.active, func(c *class) bool { return w.roomFor(c) >= 0 })
	})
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

// choose is the second tier of placement, which picks the best job that can run on w. It reports deferred if it passed
// over a job that failed on w in favour of another worker. That worker may yet take something else, so w must be
// considered again.
func (p *Pool) choose(now time.Time, w *worker, others []*worker) (best *entry, candidate int, deferred bool) {
	p.parkSaturated()
	if !p.available(w) {
		return nil, 0, false
	}
	for _, c := range p.active {
		e := c.top()
		if c != w.held && best != nil && !e.outranks(best) {
			continue
		}
		fits := w.roomFor(c)
		switch {
		case fits < 0:
		case c == w.held:
			return e, fits, false
		case w.held != nil && p.delays(now, w, e, fits):
		case c.avoid == w.name && p.betterElsewhere(now, w, c, others):
			deferred = true
		default:
			best, candidate = e, fits
		}
	}
	return best, candidate, deferred
}

// betterElsewhere reports whether a job that is tried again should avoid w, on which it failed. It should if another
// worker has room now, or if w is still losing health for its failures and a worker without recent failures will have
// room.
func (p *Pool) betterElsewhere(now time.Time, w *worker, c *class, others []*worker) bool {
	if w.health.streak > 0 && w.health.level() < 1 && slices.ContainsFunc(p.roster, func(other *worker) bool {
		return other != w && other.open() && other.health.streak == 0 && other.couldRun(c.candidates)
	}) {
		return true
	}
	return slices.ContainsFunc(others, func(other *worker) bool {
		fits := other.roomFor(c)
		return other != w && fits >= 0 && p.available(other) && (other.held == nil || !p.delays(now, other, c.top(), fits))
	})
}

func (p *Pool) place(now time.Time, w *worker, e *entry, candidate int) Grant {
	c, grant := e.lane.class, p.grant(w, e.step, e.Offer, candidate)
	p.notePassedOver(now, w, e, grant.Placement.Resources)
	p.noteGangPassedOver(e.step.flow)
	p.endHold(c)
	s := p.occupy(w, e.step, grant)
	s.since = e.since
	p.book(s, grant.Attempt, true)
	p.take(e, 1)
	if estimate := e.Step.Spec.Estimate; estimate != nil {
		s.due = now.Add(estimate.AsDuration())
	}
	p.rest(now, w)
	if !w.resting && e.step.depth() > 0 {
		p.ahead.refillable = append(p.ahead.refillable, s)
	}
	return grant
}

func (p *Pool) rest(now time.Time, w *worker) {
	if wait := p.settings.AssignmentWait; wait > 0 && !w.resting {
		w.resting, w.restUntil, p.resting = true, now.Add(wait), append(p.resting, w)
	}
}

// on returns the resources with the ids of the GPUs that they would get on this worker filled in.
func (u *Usage) on(info *messages.WorkerInfo, resources *messages.Resources) *messages.Resources {
	if ids, _ := u.chooseGPUs(info, resources.MilliGpus); ids != nil {
		return &messages.Resources{MilliCpus: resources.MilliCpus, Memory: resources.Memory, MilliGpus: resources.MilliGpus, GpuIds: ids}
	}
	return resources
}

// grant makes a new attempt in a new slot.
func (p *Pool) grant(w *worker, st *step, offer Offer, candidate int) Grant {
	p.lastAttempt++
	place := &wire.Placement{
		Instance: w.Info.Instance, Resources: w.used.on(w.Info, st.Candidates[candidate].Need.Resources), Slot: p.lastAttempt, Alone: offer.Alone,
		LastResort: p.route(st, offer.Bars).lastResort(w),
	}
	if st.Spec.Exclusive {
		place.LeaseNanos = int64(p.settings.Lease)
	}
	return Grant{
		Attempt: p.lastAttempt, Count: 1, Workflow: st.flow.id, Step: st.Number, Revival: offer.Revival, Index: offer.Index,
		Candidate: int32(candidate), Worker: w.name, Placement: place,
	}
}

// NeedsPass reports whether something has happened that a further pass could use.
func (p *Pool) NeedsPass() bool {
	return p.transfersLeft() && len(p.dirty)+len(p.starved) > 0 && len(p.active)+len(p.gangs) > 0
}
