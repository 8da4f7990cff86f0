package placement

import (
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A pass decides job by job, and takes the workers in turn. So that each worker's jobs can still have consecutive ids, a
// grant is only a draft until the pass ends: later jobs join it, and the ids are given out last.

// draft is a grant that has yet to be given its ids.
type draft struct {
	Grant
	booking *booking
}

// joinReach is how many of the latest grants on a worker, or in a slot, a job may join. So several workflows that take
// turns each get a run.
const joinReach = 8

// newPlacement describes a new slot for a job of the entry.
func (p *Pool) newPlacement(w *worker, e *entry, candidate int, resources *messages.Resources) *wire.Placement {
	st, need := e.step, &e.Step.Candidates[candidate].Need
	place := &wire.Placement{
		Instance: w.Info.Instance, Resources: resources, Alone: e.Alone, EnforceMemory: need.Ladder != nil,
		LastResort: p.lastResort(w, e), OnlyCheck: e.onlyChecks(candidate),
	}
	place.CouldRun = place.OnlyCheck && w.couldRunInstead(st)
	if st.Spec.Exclusive {
		place.LeaseNanos = int64(p.settings.Lease)
	}
	return place
}

// newGangPlacement gives a member the GPUs that packing its gang assumed, whichever resident programs are idle on them.
func (p *Pool) newGangPlacement(w *worker, e *entry, candidate int) *wire.Placement {
	return p.newPlacement(w, e, candidate, w.used.on(w.Info, e.Step.Candidates[candidate].Need.On(w.Info)))
}

// on returns the resources with the ids of the GPUs that they would get on this worker filled in.
func (u *Usage) on(info *messages.WorkerInfo, resources *messages.Resources) *messages.Resources {
	if ids, _ := u.chooseGPUs(info, resources.MilliGpus); ids != nil {
		return &messages.Resources{MilliCpus: resources.MilliCpus, Memory: resources.Memory, MilliGpus: resources.MilliGpus, GpuIds: ids}
	}
	return resources
}

// startGrant drafts a grant of one job in a slot. The draft may be changed until the next one is started.
func (p *Pool) startGrant(s *slot, e *entry, candidate int, place *wire.Placement) *draft {
	b := &booking{slot: s, step: e.step, since: p.placeInQueue(e), harmless: e.harmless, ahead: place.Ahead, onlyCheck: place.OnlyCheck}
	if !e.step.IsGang() && !e.step.Spec.Exclusive && s.resources.MilliGpus == 0 {
		b.entry = e
	}
	if len(e.Inputs) > 0 {
		b.delivery = p.deliver(s.worker, e.Inputs)
	}
	s.bookings = append(s.bookings, b)
	p.addAttempt(b)
	p.drafts = append(p.drafts, draft{booking: b, Grant: Grant{
		Workflow: e.step.flow.id, Step: e.step.Number, Revival: e.Revival, Index: e.Index,
		Candidate: int32(candidate), Worker: s.worker.name, Placement: place,
	}})
	return &p.drafts[len(p.drafts)-1]
}

// addAttempt adds one job to a grant that is being drafted.
func (p *Pool) addAttempt(b *booking) {
	p.countAttempts(b, 1)
	w := b.slot.worker
	w.unconfirmed++
	if !w.silent {
		p.transfers++
	}
}

// runOn finds a grant of this pass whose jobs came from e and have slots of their own with these resources, or nil.
func (w *worker) runOn(e *entry, resources *messages.Resources) *booking {
	for _, s := range slices.Backward(w.slots[max(0, len(w.slots)-joinReach):]) {
		if s.id == 0 && s.resources == resources && s.bookings[0].entry == e {
			return s.bookings[0]
		}
	}
	return nil
}

// runIn finds a grant of this pass whose jobs came from e and were sent ahead to the slot, or nil.
func (s *slot) runIn(e *entry) *booking {
	for _, b := range slices.Backward(s.bookings[max(0, len(s.bookings)-joinReach):]) {
		if b.entry == e && b.ahead {
			return b
		}
	}
	return nil
}

// issueGrants gives the drafts their ids.
func (p *Pool) issueGrants() []Grant {
	if len(p.drafts) == 0 {
		return nil
	}
	grants := make([]Grant, len(p.drafts))
	for i, d := range p.drafts {
		b := d.booking
		b.first = p.lastAttempt + 1
		b.states = slices.Repeat([]attemptState{unconfirmed}, b.live)
		b.entry = nil
		p.lastAttempt += uint64(b.live)
		p.ledger.add(b)
		p.grantGates(b)
		if b.slot.id == 0 {
			b.slot.id = b.first
		}
		d.Attempt, d.Count = b.first, b.live
		d.Placement.Slot = b.slot.id
		grants[i] = d.Grant
	}
	clear(p.drafts)
	p.drafts = p.drafts[:0]
	return grants
}
