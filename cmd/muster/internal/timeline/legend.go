package timeline

import (
	"fmt"
	"slices"
)

const legendLine = 20

// entry is one explanation in the legend. Its place is from the legend's own top left.
type entry struct {
	x, y  float64
	label string
	// look is empty for the entries of areas and of idle time.
	look look
	area bool
}

// legendOf explains what the rows show, in as many lines as the width needs.
func legendOf(rows []*row, width float64) []entry {
	counts := map[look]int{}
	for _, r := range rows {
		for _, b := range r.bars {
			counts[b.look]++
		}
	}
	var entries []entry
	for _, l := range slices.Backward(looks) {
		if counts[l] > 0 {
			entries = append(entries, entry{label: fmt.Sprintf("%d %s", counts[l], l.words()), look: l})
		}
	}
	if slices.ContainsFunc(rows, func(r *row) bool { return r.area }) {
		entries = append(entries, entry{label: "attempts at once", area: true})
	}
	entries = append(entries, entry{label: "idle"})
	x, y := 0.0, 0.0
	for i := range entries {
		length := float64(28 + cellWidth*len(entries[i].label))
		if x > 0 && x+length > width {
			x, y = 0, y+legendLine
		}
		entries[i].x, entries[i].y = x, y
		x += length + 16
	}
	return entries
}

func (c canvas) legend(entries []entry, left, top float64) {
	c.printf("\n" + `<g class="key">`)
	for _, e := range entries {
		x, y := left+e.x, top+e.y
		switch {
		case e.area:
			c.printf(`<path class="stopped" d="M%.0f %.0fv-4h5v-6h7v3h6v7z"/>`, x, y+5)
		case e.look == "":
			c.printf(`<rect class="idle" fill="url(#idle-hatch)" x="%.0f" y="%.0f" width="18" height="10"/>`, x, y-5)
		default:
			c.printf(`<rect class="bar %s" x="%.0f" y="%.0f" width="18" height="10" rx="1.5"/>`, e.look, x, y-5)
		}
		if e.look.marked() {
			c.printf(`<path class="mark %s" d="%s"/>`, e.look, e.look.shape(x+18, y))
		}
		c.printf(`<text x="%.0f" y="%.0f">%s</text>`, x+28, y+4, e.label)
	}
	c.printf("</g>")
}
