package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// stretch is a part of the axis, in pixels.
type stretch struct{ from, to float64 }

func (s stretch) overlaps(other stretch) bool { return s.from < other.to && other.from < s.to }

// noLane is the lane of an attempt that is only part of an area.
const noLane = -1

const areaHeight = 32

// bar is an attempt in its place.
type bar struct {
	stretch
	attempt *Attempt
	look    look
	// took includes the time outside the axis.
	took time.Duration
	lane int
}

// row is one worker, or several neighbours.
type row struct {
	workers []string
	// bars are in the order of their starts.
	bars []bar
	// area says that the bars are too many to draw one by one, so that only the notable ones have lanes.
	area  bool
	lanes int
	// laneHeight is in pixels.
	laneHeight float64
}

// arrange leaves out the attempts that lie outside the axis.
func arrange(attempts []Attempt, options Options, axis axis) []*row {
	byWorker, count := map[string][]bar{}, 0
	for _, name := range options.Workers {
		byWorker[name] = nil
	}
	for i := range attempts {
		attempt, end := &attempts[i], axis.to
		if !attempt.End.IsZero() {
			end = later(attempt.Start, attempt.End)
		}
		if !end.Before(axis.from) && !attempt.Start.After(axis.to) {
			byWorker[attempt.Worker] = append(byWorker[attempt.Worker], bar{
				stretch: stretch{axis.x(attempt.Start), axis.x(end)}, attempt: attempt, look: lookOf(attempt.Outcome), took: end.Sub(attempt.Start),
			})
			count++
		}
	}
	names := slices.SortedFunc(maps.Keys(byWorker), terminal.CompareNaturally)
	var rows []*row
	for group := range slices.Chunk(names, max(1, (len(names)+maxRows-1)/maxRows)) {
		r := &row{workers: group}
		for _, name := range group {
			r.bars = append(r.bars, byWorker[name]...)
		}
		slices.SortFunc(r.bars, func(a, b bar) int { return cmp.Compare(a.from, b.from) })
		r.layOut(count <= maxBars && len(group) == 1, options.Tall)
		rows = append(rows, r)
	}
	return rows
}

// layOut gives every bar a lane if that is allowed and they fit, and otherwise makes the row an area.
func (r *row) layOut(allowed, tall bool) {
	most, thinnest := maxLanes, 4
	if tall {
		most, thinnest = maxBars, markSpacing
	}
	if allowed {
		r.lanes = pack(r.bars, most)
	}
	if r.lanes > 0 {
		r.laneHeight = float64(min(max(56/r.lanes, thinnest), 18))
		return
	}
	for i := range r.bars {
		r.bars[i].lane = noLane
	}
	r.area = true
	r.lanes = pickNotable(r.bars, maxBars/maxRows/2)
	r.laneHeight = markSpacing
}

// pack gives each bar the first lane that is free, and returns the number of lanes, or zero if it is over most.
func pack(bars []bar, most int) int {
	// A slot's next attempt may be stamped a moment before its last one's end, which is no reason for a new lane.
	const overlap = 0.5
	var ends []float64
	for i := range bars {
		b := &bars[i]
		b.lane = slices.IndexFunc(ends, func(end float64) bool { return end <= b.from+overlap })
		if b.lane < 0 {
			if len(ends) == most {
				return 0
			}
			b.lane, ends = len(ends), append(ends, 0)
		}
		ends[b.lane] = b.to
	}
	return max(1, len(ends))
}

// laneTop is the distance of a lane from the top of the row.
func (r *row) laneTop(lane int) float64 {
	top := float64(lane) * r.laneHeight
	if r.area {
		top += areaHeight + 2
	}
	return top
}

func (r *row) height() float64 { return r.laneTop(r.lanes) }

// idle gives the stretches in which nothing ran.
func (r *row) idle(axis axis) []stretch {
	var gaps []stretch
	reached := axis.left
	for _, b := range r.bars {
		if b.from > reached {
			gaps = append(gaps, stretch{reached, b.from})
		}
		reached = max(reached, b.to)
	}
	if reached < axis.right {
		gaps = append(gaps, stretch{reached, axis.right})
	}
	return gaps
}

// load gives the mean number of attempts with a look that ran in each of count equal parts of the axis.
func (r *row) load(l look, axis axis, count int) []float64 {
	// Each start and end changes its own part by a fraction, and all later parts by one.
	changes, scale := make([]float64, count+2), float64(count)/axis.width()
	note := func(x, sign float64) {
		at := (x - axis.left) * scale
		part := int(at)
		changes[part] += sign * (float64(part+1) - at)
		changes[part+1] += sign * (at - float64(part))
	}
	for _, b := range r.bars {
		if b.look == l {
			note(b.from, 1)
			note(b.to, -1)
		}
	}
	for i := 1; i < count; i++ {
		changes[i] += changes[i-1]
	}
	return changes[:count]
}
