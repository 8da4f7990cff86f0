package placement

import (
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A function that waits for its children is parked. It leaves its slot, and with that gives up its cores, its limits and
// its part of its workflow's share. It keeps its memory and GPUs, and still counts towards max_parallel, which is how a
// user bounds those. To go on it first gets its limits, so that one which is at its limit holds up no worker. Then it gets a
// new slot on the same worker, which takes no other job until then.

// Resume says that a parked attempt has its room again.
type Resume struct {
	Worker  string
	Parking *wire.Parking
}

// parent is an attempt that is parked.
type parent struct {
	// parking is the latest news of it, or nil once it has been released.
	parking *wire.Parking
	worker  *worker
	step    *step
	// place describes the slot that it needs.
	place   *wire.Placement
	suspect bool
	// wantsLimits is set once it wants its room back. When it has its limits, it joins its worker's line.
	wantsLimits *limits.Return
}

// parents is the pool's parked attempts.
type parents struct {
	byAttempt map[uint64]*parent
	// lined holds the workers whose line is not empty.
	lined []*worker
}

// parentsOnWorker is one worker's parked attempts.
type parentsOnWorker struct {
	parents int
	// kept is the part of the worker's usage that they keep.
	kept Usage
	// line holds those that want room, the first to ask first.
	line []*parent
}

// parentsOfStep counts one step's parked attempts, and those among them that want room.
type parentsOfStep struct{ parents, wantingRoom int }

// Park takes away the cores and the slots of so many jobs that have been added, or gives them back if that is negative.
func (u *Usage) Park(r *messages.Resources, jobs int64) {
	u.cpus -= jobs * r.GetMilliCpus()
	u.jobs -= int32(jobs)
}

// AdmitsAgain reports whether a worker has room for a parked job to go on.
func (u *Usage) AdmitsAgain(info *messages.WorkerInfo, r *messages.Resources) bool {
	return u.jobs < info.GetSlots() && u.cpus+r.GetMilliCpus() <= info.GetCapacity().GetMilliCpus()
}

// Park notes that an attempt has been parked, and whether it wants its room back. A later pass gives the [Resume].
func (p *Pool) Park(parking *wire.Parking) {
	pa := p.parents.byAttempt[parking.Attempt]
	if pa == nil {
		b := p.ledger.find(parking.Attempt)
		if b == nil {
			return
		}
		pa = p.leaveSlot(b, parking.Attempt)
	}
	pa.parking = parking
	if parking.WantsRoom && pa.wantsLimits == nil {
		pa.step.wantingRoom++
		pa.wantsLimits = p.limits.table.Return(pa.step.gates, func() { p.lineUp(pa) })
	}
}

// leaveSlot makes a parent of an attempt. If other attempts share its slot, that stays booked until they have come back.
func (p *Pool) leaveSlot(b *booking, attempt uint64) *parent {
	s, st := b.slot, b.step
	pa := &parent{worker: s.worker, step: st, place: &wire.Placement{Instance: s.instance, Resources: s.resources}, suspect: s.suspect}
	if p.parents.byAttempt == nil {
		p.parents.byAttempt = map[uint64]*parent{}
	}
	p.countParent(pa, 1)
	// Its start must count towards its rates, which a release with no outcome would undo.
	p.limits.table.Started(st.gates, attempt, 0)
	p.release(Release{Attempt: attempt})
	p.parents.byAttempt[attempt] = pa
	p.noteSaturation(st)
	s.worker.recordOf(st.Spec.Function).parks = true
	return pa
}

func (p *Pool) countParent(pa *parent, sign int) {
	w, resources := pa.worker, pa.place.Resources
	w.parents += sign
	pa.step.parents += sign
	for _, usage := range [...]*Usage{&w.used, &w.kept} {
		usage.Add(resources, int64(sign))
		usage.Park(resources, int64(sign))
	}
	if resources.GetMemory() > 0 || resources.GetMilliGpus() > 0 {
		p.doubtGangs()
	}
}

func (p *Pool) lineUp(pa *parent) {
	w := pa.worker
	if len(w.line) == 0 {
		p.parents.lined = append(p.parents.lined, w)
	}
	w.line = append(w.line, pa)
}

// resumeParents comes first in a pass. A line moves strictly in order, so that small parents cannot starve a large one.
func (p *Pool) resumeParents(pass *Pass) {
	p.parents.lined = slices.DeleteFunc(p.parents.lined, func(w *worker) bool {
		for ; len(w.line) > 0; w.line = w.line[1:] {
			pa := w.line[0]
			if pa.parking == nil {
				continue
			}
			if !w.used.AdmitsAgain(w.Info, pa.place.Resources) {
				return false
			}
			pass.Resumes = append(pass.Resumes, Resume{w.name, pa.parking})
			p.seat(pa)
		}
		w.line = nil
		p.markDirty(w)
		return true
	})
}

// seat gives a parent a slot of its own, after which it is an attempt like any other.
func (p *Pool) seat(pa *parent) {
	attempt, st := pa.parking.Attempt, pa.step
	delete(p.parents.byAttempt, attempt)
	pa.parking = nil
	if pa.wantsLimits != nil {
		st.wantingRoom--
		// The booking below holds the places instead.
		p.limits.table.EndReturn(pa.wantsLimits)
	}
	p.countParent(pa, -1)
	s := p.openSlot(pa.worker, st, pa.place, 0)
	s.id = attempt
	if pa.suspect {
		s.markSuspect()
	}
	b := &booking{slot: s, step: st, first: attempt, states: []attemptState{confirmed}}
	s.bookings = append(s.bookings, b)
	p.countAttempts(b, 1)
	p.ledger.addApart(b)
	p.limits.table.Occupy(st.gates)
	if !st.saturated() {
		// The step may have been at its limit of parked jobs.
		p.unpark(st)
	}
}

// keptFrom reports whether a need could not be met even if only the parked jobs were left on the worker.
func (w *worker) keptFrom(need *messages.Resources) bool {
	return w.parents > 0 && !w.kept.hasRoom(w.Info, need)
}

// ExplainParked says what a step's parked jobs wait for.
func (p *Pool) ExplainParked(workflow int64, planned *plan.Step) (waits []*messages.Wait) {
	st := p.steps[keyOf(workflow, planned)]
	if st == nil {
		return nil
	}
	add := func(jobs int, reason string) {
		if jobs > 0 {
			waits = append(waits, &messages.Wait{Step: planned.Name, Jobs: int64(jobs), Reason: reason})
		}
	}
	add(st.parents-st.wantingRoom, "has started, and is parked while it waits for its children")
	wanting := "is parked, and goes on as soon as its worker has room"
	for _, limit := range planned.Spec.Limits {
		wanting += fmt.Sprintf(", and the limit %q", limit.Key)
	}
	add(st.wantingRoom, wanting)
	return waits
}

func explainKept(w *worker) string {
	return fmt.Sprintf("short of the memory or GPUs kept by %s, waiting for children", count(w.parents, "parked job"))
}
