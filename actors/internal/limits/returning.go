package limits

import (
	"cmp"
	"slices"
)

// Return is an attempt that gave up its limits while it was parked, and wants them back. It gets a free place before any
// line does, claims included: a claimant may be waiting for the memory that this attempt keeps. It is charged no rate.
//
// It takes its places all at once, so that waiting for one limit does not block another. But several might never be free
// together, so after claimAfter misses it keeps those that it gets. It takes them in the order of their names, so that two
// returns cannot wait for each other.
type Return struct {
	// limits is in that order, and it has a place of the first held.
	limits   Gates
	held     int
	misses   int
	admitted func()
	dropped  bool
}

// Return asks for a place of each limit among the gates, and calls admitted once it has them all. That is at once if there
// is no limit, and otherwise in a [Table.Settle], so admitted must not call the Table.
func (t *Table) Return(gates Gates, admitted func()) *Return {
	limits := slices.DeleteFunc(slices.Clone(gates), func(g *gate) bool { return g.Rate })
	slices.SortFunc(limits, func(a, b *gate) int { return cmp.Compare(a.Name, b.Name) })
	r := &Return{limits: limits, admitted: admitted}
	if len(limits) == 0 {
		admitted()
		return r
	}
	limits[0].returns = append(limits[0].returns, r)
	t.unsettle(limits[0])
	return r
}

// EndReturn gives back the places that a return holds, and stops it waiting for the others.
func (t *Table) EndReturn(r *Return) {
	t.Vacate(r.limits[:r.held])
	r.held = 0
	r.dropped = true
}

func (g *gate) isFull() bool { return g.taken >= g.Count }

// admitReturns serves the returns that wait at a gate, in order.
func (t *Table) admitReturns(g *gate) {
	for len(g.returns) > 0 && !g.isFull() {
		r := g.returns[0]
		g.returns[0] = nil
		g.returns = g.returns[1:]
		if !r.dropped {
			t.advanceReturn(r)
		}
	}
}

func (t *Table) advanceReturn(r *Return) {
	lacking := r.limits[r.held:]
	full := slices.IndexFunc(lacking, (*gate).isFull)
	if full < 0 {
		t.Occupy(lacking)
		r.held = len(r.limits)
		r.admitted()
		return
	}
	r.misses++
	if r.misses >= claimAfter {
		t.Occupy(lacking[:full])
		r.held += full
	}
	lacking[full].returns = append(lacking[full].returns, r)
}
