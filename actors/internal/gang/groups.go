package gang

import (
	"slices"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// seat is where a member runs.
type seat struct {
	worker    string
	resources *messages.Resources
}

// groupKey is equal for the members of one group, which is what torchrun calls a node.
type groupKey struct {
	worker string
	cards  int
	// loner is set only for a member that forms a group by itself. It is the rank plus one, so that it is never zero.
	loner int
}

// groupOf returns a member's group, which normally holds all the members on its worker. Under torchrun a member uses
// the device whose number is its local rank, so members share a group only if their GPUs form a device list in which
// that works. CUDA does not accept a card twice or more than one MIG instance, and a member with fewer cards than the
// others would shift their device numbers.
func groupOf(rank int, s seat, torchrun bool) groupKey {
	ids := s.resources.GetGpuIds()
	switch {
	case !torchrun:
		return groupKey{worker: s.worker}
	case s.resources.GetMilliGpus()%1000 != 0 || slices.ContainsFunc(ids, placement.IsMIGInstance):
		return groupKey{loner: rank + 1}
	}
	return groupKey{worker: s.worker, cards: len(ids)}
}

// memberships gives each rank its place among the others. Groups are numbered by their lowest ranks.
func memberships(seats []seat, torchrun bool) []*wire.Membership {
	type group struct {
		rank, size int32
		gpus       []string
	}
	groups := map[groupKey]*group{}
	members := make([]*wire.Membership, len(seats))
	for rank, s := range seats {
		key := groupOf(rank, s, torchrun)
		if groups[key] == nil {
			groups[key] = &group{rank: int32(len(groups))}
		}
		g := groups[key]
		members[rank] = &wire.Membership{Rank: int32(rank), Size: int32(len(seats)), LocalRank: g.size, GroupRank: g.rank}
		g.size++
		if torchrun {
			g.gpus = append(g.gpus, s.resources.GetGpuIds()...)
		}
	}
	for rank, m := range members {
		g := groups[groupOf(rank, seats[rank], torchrun)]
		m.LocalSize, m.GroupCount, m.GpuIds = g.size, int32(len(groups)), g.gpus
	}
	return members
}
