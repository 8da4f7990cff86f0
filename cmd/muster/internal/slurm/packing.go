package slurm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/messages"
)

// packing places waiting jobs on paper, first on the workers that there are and then in further allocations, to find out how
// many of those it takes.
type packing struct {
	shape shape
	rooms []room
	// further counts the allocations that have been added to rooms, of which there may be limit.
	further, limit int
}

// allocationsFor says how many allocations, up to limit, the jobs could use beside these rooms.
func allocationsFor(demands []*messages.Demand, s shape, rooms []room, limit int) int {
	p := packing{shape: s, rooms: slices.Clone(rooms), limit: limit}
	// Small jobs fill what large ones leave, and not the other way round.
	demands = slices.Clone(demands)
	slices.SortStableFunc(demands, func(a, b *messages.Demand) int { return cmp.Compare(s.holds(a), s.holds(b)) })
	probes := 0
	for _, demand := range demands {
		switch {
		case s.isUnsureOf(demand):
			probes = 1
		case demand.Gang:
			p.placeGang(demand)
		default:
			p.place(demand)
		}
	}
	return min(limit, max(probes, p.further))
}

// place reports whether all the jobs have found room.
func (p *packing) place(demand *messages.Demand) bool {
	estimate, left, master := demand.Estimate.AsDuration(), demand.Jobs, demand.Master
	if master != nil {
		left--
	}
	for i := 0; left > 0 || master != nil; i++ {
		if i == len(p.rooms) && !p.addAllocation() {
			return false
		}
		r, most := &p.rooms[i], left
		if demand.Spread {
			most = min(left, 1)
		}
		if master != nil && r.take(master, estimate, 1) == 1 {
			master = nil
			if demand.Spread {
				continue
			}
		}
		for _, needs := range demand.Needs {
			taken := r.take(needs, estimate, most)
			left -= taken
			most -= taken
		}
	}
	return true
}

// placeGang asks for no allocation unless there can be room for every member.
func (p *packing) placeGang(demand *messages.Demand) {
	trial := *p
	trial.rooms = slices.Clone(p.rooms)
	if trial.place(demand) {
		*p = trial
	}
}

func (p *packing) addAllocation() bool {
	if p.further >= p.limit {
		return false
	}
	p.further++
	p.rooms = append(p.rooms, slices.Repeat([]room{p.shape.room}, p.shape.nodes)...)
	return true
}

// holds says how many such jobs one node could run at once.
func (s shape) holds(demand *messages.Demand) (jobs int64) {
	for _, needs := range demand.Needs {
		jobs += s.take(needs, 0, messages.MaxSlots)
	}
	return jobs
}

func (s shape) isUnsureOf(demand *messages.Demand) bool {
	if demand.Master != nil && s.isUnsure(demand.Master) {
		return true
	}
	fitsSurely := func(needs *messages.Needs) bool { return !s.isUnsure(needs) && s.lacks(needs, 0) == "" }
	return !slices.ContainsFunc(demand.Needs, fitsSurely)
}

// cannotRun says why this many allocations could not run the jobs, or gives "" if they could or may.
func (s shape) cannotRun(demand *messages.Demand, allocations int) (reason string) {
	for _, needs := range demand.Needs {
		reason = s.lacks(needs, demand.Estimate.AsDuration())
		if reason == "" {
			break
		}
	}
	if reason == "" && demand.Master != nil {
		reason = s.lacks(demand.Master, 0)
	}
	if reason != "" || !demand.Gang || s.isUnsureOf(demand) {
		return reason
	}
	if all := (packing{shape: s, limit: allocations}); !all.place(demand) {
		return fmt.Sprintf("the gang does not fit into --max %d of them", allocations)
	}
	return ""
}
