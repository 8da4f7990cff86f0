package timeline

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	rowGap = 14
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
	bottom := top
	for _, r := range rows {
		bottom += r.height() + rowGap
	}
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" class="timeline" width="%[1]d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" `+
		`role="group" aria-label="Attempts by worker">`, c.options.Width, bottom+36)
	if !c.options.Embedded {
		c.printf(`<style>%s</style><rect class="paper" width="100%%" height="100%%"/>`, Style)
	}
	c.printf(`<defs><pattern id="idle-hatch" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">` +
		`<path class="hatch" d="M3 0v6"/></pattern></defs>`)
	if c.options.Title != "" {
		c.printf(`<text class="heading" x="16" y="28">%s</text>`, escape(shorten(c.options.Title, c.options.Width/9)))
	}
	c.printf(`<g>`)
	for _, t := range c.axis.ticks() {
		c.printf(`<path class="rule" d="M%.1f %.0fV%.0f"/><text x="%.1[1]f" y="%.0[4]f" text-anchor="middle">%s</text>`, t.x, top-8, bottom-6, top-14, t.label)
	}
	c.printf(`</g><text x="%d" y="%.0f" text-anchor="end">busy</text>`, c.options.Width-8, top-14)
	for _, r := range rows {
		c.row(r, top)
		top += r.height() + rowGap
	}
	c.legend(rows, bottom+12)
	c.printf("</svg>\n")
}

func (c canvas) row(r *row, top float64) {
	height, idle := r.height(), 0.0
	c.printf("\n"+`<g><text class="name" x="%d" y="%.0f" text-anchor="end">%s<title>%s</title></text>`, leftMargin-12, top+height/2+4,
		escape(shorten(r.name(), 18)), escape(shorten(strings.Join(r.workers, ", "), 200)))
	for _, gap := range r.idle(c.axis) {
		width := gap.to - gap.from
		idle += width
		if width >= narrowestGap {
			c.printf(`<rect class="idle" fill="url(#idle-hatch)" x="%.1f" y="%.0f" width="%.1f" height="%.0f"><title>idle for %s</title></rect>`,
				gap.from, top, width, height, brief(c.axis.duration(width)))
		}
	}
	if r.lanes == 0 {
		c.load(r, top)
	} else {
		for _, b := range r.bars {
			c.bar(b, top+float64(b.lane)*r.laneHeight(), r.laneHeight()-1)
		}
	}
	// The marks of lost attempts come last, so that nothing covers them.
	c.marks(r, top, "failed")
	c.marks(r, top, "lost")
	c.printf(`<text x="%d" y="%.0f" text-anchor="end">%.0f%%</text></g>`, c.options.Width-8, top+height/2+4, max(0, 100-100*idle/c.axis.width()))
}

// look gives the class that styles an outcome.
func look(outcome messages.Outcome) string {
	switch outcome {
	case messages.Outcome_OUTCOME_SUCCEEDED, messages.Outcome_OUTCOME_RUNNING, messages.Outcome_OUTCOME_LOST:
		return outcome.Word()
	case messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_TIMED_OUT, messages.Outcome_OUTCOME_OUT_OF_MEMORY:
		return "failed"
	}
	return "stopped"
}

func (c canvas) bar(b bar, top, height float64) {
	a, width := b.attempt, b.to-b.from
	if width > 3 {
		width-- // Leave a gap before the next bar.
	}
	if a.Link != "" {
		// Thousands of tab stops would trap a keyboard.
		c.printf(`<a href="%s" tabindex="-1">`, escape(a.Link))
		defer c.printf(`</a>`)
	}
	verdict := strings.ReplaceAll(a.Outcome.Word(), "_", " ")
	if !a.End.IsZero() {
		verdict += " after " + brief(max(0, a.End.Sub(a.Start)))
	}
	c.printf(`<rect class="bar %s" x="%.1f" y="%.0f" width="%.1f" height="%.0f" rx="1.5"><title>%s: %s</title></rect>`,
		look(a.Outcome), b.from, top, max(width, 1), height, escape(shorten(a.Label, 80)), verdict)
}

// load draws a row as an area, whose full height is the row's own peak.
func (c canvas) load(r *row, top float64) {
	load := r.load(c.axis, int(c.axis.width()/loadStep))
	peak, floor := max(slices.Max(load), 1), top+r.height()
	c.printf(`<path class="load" d="M%.0f %.0f`, c.axis.left, floor)
	last := floor
	for i, level := range load {
		// Rounding up keeps a little work from looking like none.
		if y := floor - math.Ceil(level/peak*r.height()-1e-6); y != last {
			c.printf("H%.0fV%.0f", c.axis.left+c.axis.width()*float64(i)/float64(len(load)), y)
			last = y
		}
	}
	c.printf(`H%.0fV%.0fZ"><title>%s, about %.0f at once at the peak</title></path>`, c.axis.right, floor, terminal.Count(int64(len(r.bars)), "attempt"), peak)
}

// shape gives the path of the mark for a look, around a point. Its form alone tells it from the other.
func shape(look string, x, y float64) string {
	if look == "lost" {
		return fmt.Sprintf("M%.0f %.0fl3-3 3 3 2-2-3-3 3-3-2-2-3 3-3-3-2 2 3 3-3 3z", x-3, y+5)
	}
	return fmt.Sprintf("M%.0f %.0fh10l-5-9z", x-5, y+4)
}

// marks flags the ends of the attempts with a look. Those that would overlap share one mark.
func (c canvas) marks(r *row, top float64, wanted string) {
	var path strings.Builder
	taken := map[[2]int]bool{}
	for _, b := range r.bars {
		if look(b.attempt.Outcome) != wanted {
			continue
		}
		y := r.height() / 2
		if r.lanes > 0 {
			y = (float64(b.lane) + 0.5) * r.laneHeight()
		}
		if cell := [2]int{int(b.to / markSpacing), int(y / markSpacing)}; !taken[cell] {
			taken[cell] = true
			path.WriteString(shape(wanted, b.to, top+y))
		}
	}
	if path.Len() > 0 {
		c.printf(`<path class="mark %s" d="%s"/>`, wanted, path.String())
	}
}

func (c canvas) legend(rows []*row, y float64) {
	counts, areas, bars := map[string]int{}, false, false
	for _, r := range rows {
		areas, bars = areas || r.lanes == 0, bars || r.lanes > 0 && len(r.bars) > 0
		for _, b := range r.bars {
			counts[look(b.attempt.Outcome)]++
		}
	}
	x := 16.0
	entry := func(attributes, mark, label string) {
		c.printf(`<rect %s x="%.0f" y="%.0f" width="18" height="10" rx="1.5"/>`, attributes, x, y-5)
		if mark != "" {
			c.printf(`<path class="mark %s" d="%s"/>`, mark, shape(mark, x+18, y))
		}
		c.printf(`<text x="%.0f" y="%.0f">%s</text>`, x+28, y+4, label)
		x += 44 + 7*float64(len(label))
	}
	c.printf("\n<g>")
	if areas {
		entry(`class="load"`, "", "attempts at once")
	}
	for _, look := range []string{"succeeded", "running", "stopped", "failed", "lost"} {
		mark := ""
		if look == "failed" || look == "lost" {
			mark = look
		}
		if counts[look] > 0 && (bars || mark != "") {
			entry(`class="bar `+look+`"`, mark, fmt.Sprintf("%d %s", counts[look], look))
		}
	}
	entry(`class="idle" fill="url(#idle-hatch)"`, "", "idle")
	c.printf("</g>")
}
