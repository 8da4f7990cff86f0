package timeline

import "math"

// marks flags the ends of the attempts that went wrong. One that would overlap another is left out, so that a click on a
// mark always leads to the attempt for which it was drawn.
func (c canvas) marks(r *row, top float64) {
	taken := spots{}
	for _, l := range looks {
		for _, b := range r.bars {
			if b.look != l || !l.marked() {
				continue
			}
			y, key := top+r.laneTop(b.lane)+r.laneHeight/2, ""
			if b.lane == noLane {
				y, key = top+areaHeight/2, b.attempt.Link // It has no bar for the keyboard to reach.
			}
			if taken.claim(b.to, y) {
				c.linked(b.attempt.Link, key, func() { c.mark(b, y) })
			}
		}
	}
}

func (c canvas) mark(b bar, y float64) {
	c.printf(`<path class="mark %s" d="%s"/>`, b.look, b.look.shape(b.to, y))
	if b.attempt.Link != "" {
		// A click beside the shape's thin parts must not fall through to another attempt's bar.
		c.printf(`<rect class="target" x="%.1f" y="%.1f" width="%d" height="%[3]d"><title>%s</title></rect>`,
			b.to-markSpacing/2, y-markSpacing/2, markSpacing, describe(b.attempt))
	}
}

// spots holds the middles of marks, by the square of a grid in which each lies.
type spots map[[2]int][2]float64

// claim takes a place unless a mark there would overlap another.
func (s spots) claim(x, y float64) bool {
	column, line := int(x/markSpacing), int(y/markSpacing)
	for i := range 9 {
		other, found := s[[2]int{column + i%3 - 1, line + i/3 - 1}]
		if found && math.Abs(other[0]-x) < markSpacing && math.Abs(other[1]-y) < markSpacing {
			return false
		}
	}
	s[[2]int{column, line}] = [2]float64{x, y}
	return true
}
