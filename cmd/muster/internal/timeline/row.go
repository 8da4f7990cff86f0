package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// stretch is a part of the axis, in pixels.
type stretch struct{ from, to float64 }

// bar is an attempt in its place.
type bar struct {
	stretch
	attempt *Attempt
	lane    int
}

// row is one worker, or several neighbours.
type row struct {
	workers []string
	// bars are in the order of their starts.
	bars []bar
	// lanes is zero if the bars are too many to draw one by one.
	lanes int
}

// arrange leaves out the attempts that lie outside the axis.
func arrange(attempts []Attempt, workers []string, axis axis) []*row {
	byWorker, count := map[string][]bar{}, 0
	for _, name := range workers {
		byWorker[name] = nil
	}
	for i := range attempts {
		attempt, end := &attempts[i], axis.to
		if !attempt.End.IsZero() {
			end = later(attempt.Start, attempt.End)
		}
		if !end.Before(axis.from) && !attempt.Start.After(axis.to) {
			byWorker[attempt.Worker] = append(byWorker[attempt.Worker], bar{stretch: stretch{axis.x(attempt.Start), axis.x(end)}, attempt: attempt})
			count++
		}
	}
	names := slices.SortedFunc(maps.Keys(byWorker), compareNames)
	var rows []*row
	for group := range slices.Chunk(names, max(1, (len(names)+maxRows-1)/maxRows)) {
		r := &row{workers: group}
		for _, name := range group {
			r.bars = append(r.bars, byWorker[name]...)
		}
		slices.SortFunc(r.bars, func(a, b bar) int { return cmp.Compare(a.from, b.from) })
		if count <= maxBars && len(names) <= maxRows {
			r.lanes = pack(r.bars)
		}
		rows = append(rows, r)
	}
	return rows
}

// compareNames puts w2 before w10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// pack gives each bar the first lane that is free, and returns the number of lanes, or zero if it is over the limit.
func pack(bars []bar) int {
	// A slot's next attempt may be stamped a moment before its last one's end, which is no reason for a new lane.
	const overlap = 0.5
	var ends []float64
	for i := range bars {
		b := &bars[i]
		b.lane = slices.IndexFunc(ends, func(end float64) bool { return end <= b.from+overlap })
		if b.lane < 0 {
			if len(ends) == maxLanes {
				return 0
			}
			b.lane, ends = len(ends), append(ends, 0)
		}
		ends[b.lane] = b.to
	}
	return max(1, len(ends))
}

func (r *row) name() string {
	if len(r.workers) == 1 {
		return r.workers[0]
	}
	return fmt.Sprintf("%s +%d", shorten(r.workers[0], 12), len(r.workers)-1)
}

func (r *row) laneHeight() float64 { return min(max(float64(56/r.lanes), 4), 18) }

func (r *row) height() float64 {
	if r.lanes == 0 {
		return 32
	}
	return float64(r.lanes) * r.laneHeight()
}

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

// load gives the mean number of attempts that ran in each of count equal parts of the axis.
func (r *row) load(axis axis, count int) []float64 {
	// Each start and end changes its own part by a fraction, and all later parts by one.
	changes, scale := make([]float64, count+2), float64(count)/axis.width()
	note := func(x, sign float64) {
		at := (x - axis.left) * scale
		part := int(at)
		changes[part] += sign * (float64(part+1) - at)
		changes[part+1] += sign * (at - float64(part))
	}
	for _, b := range r.bars {
		note(b.from, 1)
		note(b.to, -1)
	}
	for i := 1; i < count; i++ {
		changes[i] += changes[i-1]
	}
	return changes[:count]
}
