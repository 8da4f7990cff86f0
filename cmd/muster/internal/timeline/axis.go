package timeline

import (
	"strings"
	"time"
)

const (
	// The margins hold the workers' names and their busy shares.
	leftMargin  = 150
	rightMargin = 64
	// A narrow drawing's margins have room only for a mark.
	narrowMargin = 8
	tickSpacing  = 90
)

// axis maps time to pixels.
type axis struct {
	from, to    time.Time
	left, right float64
	clock       *time.Location
	// labelsEnd is the pixel that the ticks' labels must not pass.
	labelsEnd float64
}

func newAxis(attempts []Attempt, options Options) axis {
	a := axis{from: options.From, to: options.To, left: leftMargin, right: float64(options.Width - rightMargin), clock: options.Clock}
	a.labelsEnd = a.right + rightMargin/3 // The rest of the margin has a heading.
	if options.narrow() {
		a.left, a.right, a.labelsEnd = narrowMargin, float64(options.Width-narrowMargin), float64(options.Width)
	}
	for i := range attempts {
		attempt := &attempts[i]
		if options.From.IsZero() && (i == 0 || attempt.Start.Before(a.from)) {
			a.from = attempt.Start
		}
		if last := later(attempt.Start, attempt.End); options.To.IsZero() {
			a.to = later(a.to, last)
		}
	}
	a.to = later(a.to, a.from.Add(time.Millisecond))
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (a axis) width() float64 { return a.right - a.left }

// x keeps a time outside the axis at its nearer end.
func (a axis) x(t time.Time) float64 {
	return a.left + a.width()*min(max(float64(t.Sub(a.from))/float64(a.to.Sub(a.from)), 0), 1)
}

func (a axis) duration(pixels float64) time.Duration {
	return time.Duration(pixels / a.width() * float64(a.to.Sub(a.from)))
}

type tick struct {
	x     float64
	label string
}

const day = 24 * time.Hour

// roundStep gives the shortest step that people count in, and that is not below least.
func roundStep(least time.Duration) time.Duration {
	for _, scale := range []struct {
		unit      time.Duration
		multiples []int
	}{
		{time.Millisecond, []int{1, 2, 5, 10, 20, 50, 100, 200, 500}},
		{time.Second, []int{1, 2, 5, 10, 15, 30}},
		{time.Minute, []int{1, 2, 5, 10, 15, 30}},
		{time.Hour, []int{1, 2, 3, 6, 12}},
	} {
		for _, multiple := range scale.multiples {
			if step := time.Duration(multiple) * scale.unit; step >= least {
				return step
			}
		}
	}
	return (least + day - 1).Truncate(day)
}

func (a axis) ticks() []tick {
	step, first := roundStep(a.duration(min(tickSpacing, a.width()/6))), a.from
	// On a short axis, long labels need more room than that.
	step = max(step, roundStep(a.duration(min(tickSpacing, float64(cellWidth*(len(a.label(a.to, step))+1))))))
	if a.clock != nil {
		_, seconds := a.from.In(a.clock).Zone()
		offset := time.Duration(seconds) * time.Second
		first = a.from.Add(offset + step - 1).Truncate(step).Add(-offset)
	}
	var ticks []tick
	for t := first; !t.After(a.to) && len(ticks) <= maxWidth/tickSpacing; t = t.Add(step) {
		x, label := a.x(t), a.label(t, step)
		if half := cellWidth * float64(len(label)) / 2; x >= half && x+half < a.labelsEnd {
			ticks = append(ticks, tick{x, label})
		}
	}
	return ticks
}

func (a axis) label(t time.Time, step time.Duration) string {
	layout := "15:04:05.000"
	switch {
	case a.clock == nil:
		return brief(t.Sub(a.from))
	case step >= day:
		layout = "Jan 2"
	case step >= 3*time.Hour:
		layout = "Mon 15:04"
	case step >= time.Minute:
		layout = "15:04"
	case step >= time.Second:
		layout = "15:04:05"
	}
	return t.In(a.clock).Format(layout)
}

// brief gives "1h30m" for what Go spells "1h30m0.2s".
func brief(d time.Duration) string {
	switch {
	case d >= time.Minute:
		d = d.Round(time.Second)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
