package placement

import (
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/plan"
)

// A job that has run out of memory is offered by itself, and its route gives it the needs of its rung. So it is in another
// class than the rest of its step, and may fit nowhere while they do.

// parkedRung holds the entries that have outgrown one size, while their step is at max_parallel.
type parkedRung struct {
	outgrown int64
	entries  []*entry
}

func (s *step) parkOnRung(e *entry) {
	at := slices.IndexFunc(s.parkedRungs, func(r parkedRung) bool { return r.outgrown == e.Outgrown })
	if at < 0 {
		at = len(s.parkedRungs)
		s.parkedRungs = append(s.parkedRungs, parkedRung{outgrown: e.Outgrown})
	}
	s.parkedRungs[at].entries = append(s.parkedRungs[at].entries, e)
}

// unparkRungs brings back one entry of each rung, so that a job which finds no room keeps no smaller one from the step's free
// place.
func (p *Pool) unparkRungs(st *step) {
	for i := range st.parkedRungs {
		if r := &st.parkedRungs[i]; len(r.entries) > 0 {
			last := len(r.entries) - 1
			e := r.entries[last]
			r.entries = r.entries[:last]
			p.enter(e)
		}
	}
}

// ImpossibleRung names the first size above the lowest for which no known worker could ever run a step, or gives "".
func (p *Pool) ImpossibleRung(planned *plan.Step) string {
	var sizes []int64
	for _, candidate := range planned.Candidates {
		sizes = append(sizes, candidate.Need.Ladder...)
	}
	slices.Sort(sizes)
	for _, size := range sizes {
		if reason := p.Impossible(planned.Above(size)); reason != "" {
			return reason
		}
	}
	return ""
}

// sortOutStuck looks through a step's waiting jobs. It gives the first that some worker could run, if there is one, and says
// why the others are stuck on their rungs.
func (p *Pool) sortOutStuck(st *step, planned *plan.Step) (first *entry, stuck string) {
	var reason string
	var jobs int
	reasons := map[int64]string{0: ""}
	for _, e := range st.entries {
		if _, known := reasons[e.Outgrown]; !known {
			reasons[e.Outgrown] = p.Impossible(planned.Above(e.Outgrown))
		}
		if reasons[e.Outgrown] != "" {
			reason = reasons[e.Outgrown]
			jobs++
		} else if first == nil {
			first = e
		}
	}
	if jobs > 0 {
		stuck = fmt.Sprintf("has %s that ran out of memory, and the next attempt %s", count(jobs, "job"), reason)
	}
	return first, stuck
}
