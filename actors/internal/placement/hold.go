package placement

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/messages"
)

// Small jobs take room as soon as it appears, so a large job might never find enough free at once. Each time that it is
// passed over in this way its class earns grievance points. At holdThreshold, one worker's capacity is held for it.
const (
	holdThreshold = 256
	// passedOver is the grievance that a job earns when it should have gone first. A job that waited only because its
	// workflow has more than its share earns 1, so that it too starts in the end.
	passedOver = 64
	// firstPatience is how long a hold stays on a worker that frees nothing. It doubles with each move.
	firstPatience = time.Minute
	maxPatience   = 365 * 24 * time.Hour
)

type hold struct {
	grievance int
	worker    *worker
	need      *messages.Resources
	// extra is how many jobs the worker is held for, beyond the first. Only a gang's hold has any.
	extra int32
	// ready is when the job will fit, going by the estimates of the running jobs. It is zero if they have none.
	ready time.Time
	// At the time review, the hold moves to another worker unless this one has freed a slot, which shows as
	// worker.freed differing from freed.
	review   time.Time
	patience time.Duration
	freed    uint64
	// displaced says that a gang has taken the worker that was held. This may happen only once, or a stream of gangs
	// would starve the job.
	displaced bool
}

// patient reports whether being passed over still adds to the grievance.
func (h *hold) patient() bool { return h.worker == nil && h.grievance < holdThreshold }

// overdue reports whether a hold has been earned, but no worker has been found for it.
func (h *hold) overdue() bool { return h.worker == nil && h.grievance >= holdThreshold }

// competes reports whether taking these resources would delay need from fitting on w. A job that is still waiting for a
// GPU has no claim on cores, because they would stand idle for as long as the GPU is busy.
func (w *worker) competes(need, taken *messages.Resources) bool {
	if need.MilliGpus > 0 && taken.MilliGpus > 0 {
		return true
	}
	if _, found := w.used.chooseGPUs(w.Info, need.MilliGpus); !found {
		return false
	}
	capacity := w.Info.Capacity
	return taken.MilliCpus > 0 && need.MilliCpus > 0 && w.used.cpus+taken.MilliCpus+need.MilliCpus > capacity.GetMilliCpus() ||
		taken.Memory > 0 && need.Memory > 0 && w.used.memory+taken.Memory+need.Memory > capacity.GetMemory() ||
		w.used.jobs+2 > w.Info.Slots
}

// delays reports whether starting a job with this estimate and need would put off one for which the worker is held.
func (w *worker) delays(now time.Time, estimate time.Duration, need *messages.Resources) bool {
	if w.held == nil {
		return false
	}
	h := &w.held.hold
	if w.keptFrom(h.need) {
		// The hold would keep out the very children for which the parked jobs wait.
		return false
	}
	if estimate != noEstimate && !now.Add(estimate).After(h.ready) {
		return false
	}
	return w.held.alone || w.used.jobs+2+h.extra > w.Info.Slots || w.competes(h.need, need)
}

// reliable reports whether a job can count on a worker to take it once there is room.
func (p *Pool) reliable(w *worker) bool { return w.open() && w.quality() >= p.settings.MinQuality }

func (p *Pool) holdable(w *worker, c *class) bool {
	return w.held == nil && p.reliable(w) && w.couldRun(c.candidates)
}

// holdNearest holds for c the suitable worker that is running the fewest jobs, if there is one.
func (p *Pool) holdNearest(now time.Time, c *class) {
	var nearest *worker
	for _, w := range p.roster {
		if (nearest == nil || w.used.jobs < nearest.used.jobs) && p.holdable(w, c) {
			nearest = w
		}
	}
	if nearest != nil {
		c.hold.patience = firstPatience
		nearest.holdForJob(now, c)
	}
}

func (w *worker) holdForJob(now time.Time, c *class) {
	w.hold(now, c, c.candidates[w.fit(c.candidates, &Usage{})].Need.On(w.Info))
}

func (w *worker) hold(now time.Time, c *class, need *messages.Resources) {
	h := &c.hold
	c.invalidate()
	w.held, h.worker, h.need = c, w, need
	h.review, h.freed, h.ready = now.Add(h.patience), w.freed, time.Time{}

	left := w.used
	left.gpus = maps.Clone(left.gpus)
	for _, s := range slices.SortedStableFunc(slices.Values(w.slots), func(a, b *slot) int { return a.due.Compare(b.due) }) {
		left.Add(s.resources, -int64(s.width))
		if left.hasRoom(w.Info, h.need) && (!c.alone || left.jobs == 0) {
			h.ready = s.due
			return
		}
	}
}

func (p *Pool) endHold(c *class) {
	if w := c.hold.worker; w != nil {
		w.held = nil
		p.markDirty(w)
	}
	if c.hold.grievance > 0 {
		c.invalidate()
	}
	c.hold = hold{}
}

// reviewHold moves a hold off a worker whose jobs show no sign of ending, to the next suitable worker in order of name.
func (p *Pool) reviewHold(now time.Time, c *class) {
	h := &c.hold
	w := h.worker
	if w == nil || now.Before(h.review) || now.Before(h.ready) {
		return
	}
	moving := w.freed == h.freed
	h.review = now.Add(h.patience)
	h.freed = w.freed
	if !moving {
		return
	}
	at, _ := p.find(w.name)
	for i := range p.roster {
		if next := p.roster[(at+i)%len(p.roster)]; p.holdable(next, c) {
			w.held, h.patience = nil, min(2*h.patience, maxPatience)
			next.holdForJob(now, c)
			return
		}
	}
}
