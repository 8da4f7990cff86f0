package timeline

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

const (
	rowGap = 14
	// nameLine is the height of a name that stands above its row.
	nameLine = 18
	// These are in pixels along the axis.
	narrowestGap = 4
	loadStep     = 3
	markSpacing  = 12
)

// canvas writes the SVG. A failed write is kept by out, and reported by its Flush.
type canvas struct {
	out     *bufio.Writer
	axis    axis
	options Options
}

func (c canvas) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format, args...) }

// escape makes any bytes safe as XML text, or as an attribute's value.
func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(terminal.Text(text)))
	return escaped.String()
}

func shorten(text string, limit int) string { return terminal.Shorten(terminal.Text(text), limit) }

func (c canvas) document(rows []*row) {
	top := 36.0
	if c.options.Title != "" {
		top += 32
	}
	indent, above, nameCells := 16.0, 0.0, (leftMargin-24)/cellWidth
	if c.options.narrow() {
		indent, above, nameCells = narrowMargin, nameLine, int(c.axis.width()-80)/cellWidth
	}
	bottom := top
	for _, r := range rows {
		bottom += above + r.height() + rowGap
	}
	legend := legendOf(rows, float64(c.options.Width)-2*indent)
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" class="timeline" width="%[1]d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" `+
		`role="group" aria-label="Attempts by worker">`, c.options.Width, bottom+36+legend[len(legend)-1].y)
	if !c.options.Embedded {
		c.printf(`<style>%s</style><rect class="paper" width="100%%" height="100%%"/>`, Style)
	}
	c.printf(`<defs><pattern id="idle-hatch" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">` +
		`<path class="hatch" d="M3 0v6"/></pattern></defs>`)
	if c.options.Title != "" {
		c.printf(`<text class="heading" x="16" y="28">%s</text>`, escape(shorten(c.options.Title, c.options.Width/9)))
	}
	c.printf(`<g><rect class="axis" fill="none" x="%.0f" y="%.0f" width="%.0f" height="%.0f"/>`, c.axis.left, top-8, c.axis.width(), bottom-top+2)
	for _, t := range c.axis.ticks() {
		c.printf(`<path class="rule" d="M%.1f %.0fV%.0f"/><text x="%.1[1]f" y="%.0[4]f" text-anchor="middle">%s</text>`, t.x, top-8, bottom-6, top-14, t.label)
	}
	c.printf(`</g>`)
	if !c.options.narrow() {
		c.printf(`<text x="%d" y="%.0f" text-anchor="end">busy</text>`, c.options.Width-8, top-14)
	}
	for i, label := range labels(rows, nameCells) {
		c.row(rows[i], label, top+above)
		top += above + rows[i].height() + rowGap
	}
	c.legend(legend, indent, bottom+12)
	c.printf("</svg>\n")
}

// linked makes what draw writes a link, unless there is no address. Thousands of tab stops would trap a keyboard, so the
// page moves the focus among the links that have a key.
func (c canvas) linked(address, key string, draw func()) {
	switch {
	case address == "":
		draw()
		return
	case key == "":
		c.printf(`<a href="%s" tabindex="-1" aria-hidden="true">`, escape(address))
	default:
		c.printf(`<a href="%s" tabindex="-1" data-key="%s">`, escape(address), escape(key))
	}
	draw()
	c.printf(`</a>`)
}

func (c canvas) row(r *row, label string, top float64) {
	c.printf("\n"+`<g class="row" data-key="%s">`, escape(r.workers[0]))
	height, idle := r.height(), 0.0
	if r.area {
		height = areaHeight
	}
	for _, gap := range r.idle(c.axis) {
		width := gap.to - gap.from
		idle += width
		if width >= narrowestGap {
			c.printf(`<rect class="idle" fill="url(#idle-hatch)" x="%.1f" y="%.0f" width="%.1f" height="%.0f"><title>idle for %s</title></rect>`,
				gap.from, top, width, height, brief(c.axis.duration(width)))
		}
	}
	c.caption(r, label, max(0, 100-100*idle/c.axis.width()), top, min(height, 128))
	if r.area {
		c.linked(c.rowLink(r), "", func() { c.area(r, top) })
	}
	for _, b := range r.bars {
		if b.lane != noLane {
			c.linked(b.attempt.Link, b.attempt.Link, func() { c.bar(b, top+r.laneTop(b.lane), r.laneHeight-1) })
		}
	}
	c.marks(r, top)
	c.printf(`</g>`)
}

func (c canvas) rowLink(r *row) string {
	if c.options.RowLink == nil {
		return ""
	}
	return c.options.RowLink(r.workers[0], r.workers[len(r.workers)-1])
}

// caption writes a row's name, and the percentage of the time in which it was busy.
func (c canvas) caption(r *row, label string, busy, top, height float64) {
	x, y, anchor, unit := leftMargin-12, top+height/2+4, "end", "%"
	if c.options.narrow() {
		x, y, anchor, unit = narrowMargin, top-6, "start", "% busy"
	}
	c.linked(c.rowLink(r), "worker "+r.workers[0], func() {
		c.printf(`<text class="name" x="%d" y="%.0f" text-anchor="%s">%s<title>%s</title></text>`, x, y, anchor,
			escape(label), escape(shorten(strings.Join(r.workers, ", "), 200)))
	})
	c.printf(`<text x="%d" y="%.0f" text-anchor="end">%.0f%s</text>`, c.options.Width-8, y, busy, unit)
}

// describe gives an attempt's tooltip.
func describe(a *Attempt) string {
	verdict := strings.ReplaceAll(a.Outcome.Word(), "_", " ")
	if !a.End.IsZero() {
		verdict += " after " + brief(max(0, a.End.Sub(a.Start)))
	}
	return escape(a.Label) + ": " + verdict
}

func (c canvas) bar(b bar, top, height float64) {
	width := b.to - b.from
	if width > 3 {
		width-- // Leave a gap before the next bar.
	}
	c.printf(`<rect class="bar %s" x="%.1f" y="%.0f" width="%.1f" height="%.0f" rx="1.5"><title>%s</title></rect>`,
		b.look, b.from, top, max(width, 1), height, describe(b.attempt))
}

// area stacks how many attempts of each look ran at once. Its full height is the row's own peak.
func (c canvas) area(r *row, top float64) {
	// Each layer reaches down to the floor, and is partly covered by the next.
	layers := map[look][]float64{}
	sum := make([]float64, int(c.axis.width()/loadStep))
	for _, l := range looks {
		if slices.ContainsFunc(r.bars, func(b bar) bool { return b.look == l }) {
			for i, level := range r.load(l, c.axis, len(sum)) {
				sum[i] += level
			}
			layers[l] = slices.Clone(sum)
		}
	}
	peak, floor := max(slices.Max(sum), 1), top+areaHeight
	c.printf(`<g><title>%s, about %.0f at once at the peak</title>`, terminal.Count(int64(len(r.bars)), "attempt"), peak)
	for _, l := range slices.Backward(looks) {
		if layers[l] == nil {
			continue
		}
		c.printf(`<path class="load %s" d="M%.0f %.0f`, l, c.axis.left, floor)
		last := floor
		for i, level := range layers[l] {
			// Rounding up keeps a little work from looking like none.
			if y := floor - math.Ceil(level/peak*areaHeight-1e-6); y != last {
				c.printf("H%.0fV%.0f", c.axis.left+c.axis.width()*float64(i)/float64(len(sum)), y)
				last = y
			}
		}
		c.printf(`H%.0fV%.0fZ"/>`, c.axis.right, floor)
	}
	c.printf(`</g>`)
}
