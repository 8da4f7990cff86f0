package timeline

import (
	"cmp"
	"slices"
)

// notableLanes is the most lanes of bars under an area.
const notableLanes = 6

// pickNotable gives lanes to at most quota of the bars that a user would want to open: stragglers, and attempts that went
// wrong. The kinds take turns, so that the loss of a whole worker does not hide a straggler. It returns the number of lanes.
func pickNotable(bars []bar, quota int) int {
	kinds := [][]*bar{stragglers(bars)}
	for _, l := range looks {
		if l.marked() {
			kinds = append(kinds, longestFirst(bars, func(b *bar) bool { return b.look == l }))
		}
	}
	var lanes [][]stretch
	picked := 0
	for rank := range quota {
		for _, kind := range kinds {
			if picked == quota || rank >= len(kind) || kind[rank].lane != noLane {
				continue
			}
			// A bar needs room for its mark.
			b, room := kind[rank], stretch{kind[rank].from, kind[rank].to + markSpacing}
			lane := slices.IndexFunc(lanes, func(taken []stretch) bool { return !slices.ContainsFunc(taken, room.overlaps) })
			if lane < 0 {
				if len(lanes) == notableLanes {
					continue
				}
				lane = len(lanes)
				lanes = append(lanes, nil)
			}
			b.lane = lane
			lanes[lane] = append(lanes[lane], room)
			picked++
		}
	}
	return len(lanes)
}

// stragglers gives the bars that took over half as long again as the median of the finished ones.
func stragglers(bars []bar) []*bar {
	finished := longestFirst(bars, func(b *bar) bool { return b.look != running })
	if len(finished) == 0 {
		return nil
	}
	median := finished[len(finished)/2].took
	return longestFirst(bars, func(b *bar) bool { return b.took > median+median/2 })
}

func longestFirst(bars []bar, wanted func(*bar) bool) []*bar {
	var chosen []*bar
	for i := range bars {
		if wanted(&bars[i]) {
			chosen = append(chosen, &bars[i])
		}
	}
	slices.SortFunc(chosen, func(a, b *bar) int { return cmp.Compare(b.took, a.took) })
	return chosen
}
