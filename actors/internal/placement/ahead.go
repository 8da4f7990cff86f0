package placement

import (
	"slices"
	"time"

	"github.com/muster/muster/messages/wire"
)

// A short job spends longer waiting for its commit than running. So while one step has the queue to itself, its next
// jobs are sent ahead, to wait behind a running one and take over its slot. They are recalled as soon as anything else
// waits, or a worker has nothing to do. A lost recall need not be repeated, because the worker itself gives back any
// such job that has waited too long or whose link has closed.
const (
	shortJob = 100 * time.Millisecond
	// aheadSpan is how much work may wait in a slot.
	aheadSpan = 40 * time.Millisecond
	maxAhead  = 32
)

type aheadState struct {
	// refillable holds the slots that may have room for more.
	refillable []*slot
	// flows holds the workflows that have sent jobs ahead, and total counts those jobs.
	flows []*flow
	total int
	// unsettled says that a worker has stopped taking work, so the next pass recalls all jobs that were sent ahead.
	unsettled bool
}

func (a *aheadState) count(f *flow, by int) {
	if f.ahead == 0 {
		a.flows = append(a.flows, f)
	}
	a.total += by
	f.ahead += by
	if f.ahead == 0 {
		a.flows, f.recalled = slices.DeleteFunc(a.flows, func(other *flow) bool { return other == f }), false
	}
}

// depth is how many jobs of the step may wait in one slot.
func (s *step) depth() int {
	spec := s.Spec
	if s.mean == 0 || s.mean > shortJob || spec.Exclusive || spec.MaxFails > 0 || spec.MaxFailsPercent > 0 {
		return 0
	}
	return min(maxAhead, int(1+aheadSpan/s.mean))
}

// monopoly returns the entry for the step's untried jobs if nothing else is waiting, and otherwise nil.
func (p *Pool) monopoly(st *step) *entry {
	if p.entries == 1 && !p.gangWaits() && len(st.entries) == 1 && st.entries[0].Index == 0 {
		return st.entries[0]
	}
	return nil
}

func (p *Pool) sendAhead(pass *Pass, idleWorker bool) {
	for _, s := range p.ahead.refillable {
		e, w := p.monopoly(s.step), s.worker
		if e == nil || s.attempts == 0 || s.grant.Revival != e.Revival || s.grant.Placement.Alone || s.step.flow.recalled ||
			s.grant.Placement.Resources.MilliCpus == 0 || s.grant.Placement.Instance != w.Info.Instance {
			continue
		}
		// Send ahead only where the program has succeeded and has not failed since. A machine that fails every job
		// would otherwise fail all those waiting there before its quality dropped.
		if r := s.step.program.records[w]; !r.succeeded || r.failed || w.barredFrom(e.Step.Candidates[s.grant.Candidate].Need) {
			continue
		}
		// A slot is refilled only when it is half empty, which makes fewer and larger commits. The step's last jobs
		// stay in the queue, for whichever slot is free first.
		depth := s.step.depth()
		if s.attempts > depth/2+1 {
			continue
		}
		for s.attempts <= depth && e.Count > int64(s.step.slots+p.ahead.total) && p.available(w) {
			p.lastAttempt++
			grant, first := s.grant, s.grant.Placement
			grant.Attempt, grant.Index = p.lastAttempt, 0
			grant.Placement = &wire.Placement{Instance: first.Instance, Resources: first.Resources, Slot: s.id, Ahead: true}
			grant.Placement.LastResort = p.route(s.step, nil).lastResort(w)
			s.since = e.since
			p.book(s, grant.Attempt, true)
			p.take(e, 1)
			pass.Grants = append(pass.Grants, grant)
		}
	}
	clear(p.ahead.refillable)
	p.ahead.refillable = p.ahead.refillable[:0]

	for _, f := range p.ahead.flows {
		if !f.recalled && (p.ahead.unsettled || p.gangWaits() || p.entries == 0 && idleWorker || p.contested(f)) {
			f.recalled, pass.Recalls = true, append(pass.Recalls, f.id)
		}
	}
	p.ahead.unsettled = false
}

// contested reports whether anything is waiting other than more jobs of the kind that the flow has sent ahead.
func (p *Pool) contested(f *flow) bool {
	if p.entries != 1 {
		return p.entries > 1
	}
	if len(p.active) == 0 {
		// The only entry is parked, so it could not start anyway.
		return false
	}
	e := p.active[0].top()
	return e.step.flow != f || e.step.depth() == 0 || e.step.slots == 0
}
