// Package timeline draws attempts by worker, over time, as SVG.
//
// Each worker is a row and each attempt a bar. Where bars would be too many, a row is an area that shows how many
// attempts ran at once, above the bars of the notable ones. Where workers would be too many, neighbours by name share a row.
// So a drawing stays small whatever it is given.
package timeline

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"time"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// Style is the style sheet that an [Options.Embedded] drawing needs, in light and dark.
//
//go:embed timeline.css
var Style string

const (
	maxRows = 48
	// maxBars is over the whole drawing, and maxLanes within a row.
	maxBars  = 3000
	maxLanes = 32

	defaultWidth = 1100
	minWidth     = 240
	maxWidth     = 2400
)

// Attempt is one try at a job. Its texts may hold anything.
type Attempt struct {
	Worker string
	// Label names the job, in a tooltip.
	Label string
	// Number counts the job's attempts from 1.
	Number int32
	// Link, if set, is where a click on its bar or its mark leads. No two attempts have the same.
	Link string
	// End is zero while the attempt runs.
	Start, End time.Time
	Outcome    messages.Outcome
}

// Attempts gives those of a job's attempts that have started.
func Attempts(job *messages.Job) []Attempt {
	var attempts []Attempt
	for _, a := range job.Attempts {
		if a.StartedUnixNano == 0 {
			continue
		}
		attempt := Attempt{
			Worker: a.Worker, Label: fmt.Sprintf("%s #%d, attempt %d", terminal.ShortenMiddle(job.Step, 60), job.Index, a.Number),
			Number: a.Number, Start: time.Unix(0, a.StartedUnixNano), Outcome: a.Outcome,
		}
		if a.EndedUnixNano != 0 {
			attempt.End = time.Unix(0, a.EndedUnixNano)
		}
		attempts = append(attempts, attempt)
	}
	return attempts
}

// Options describes a drawing. The zero value gives a file that stands alone and shows everything.
type Options struct {
	// Title is written above the drawing.
	Title string
	// Workers get a row even if they ran nothing.
	Workers []string
	// From and To bound the time that is shown. They default to the first start and the last end.
	From, To time.Time
	// Clock labels the axis with the time of day there. Without it the axis counts from From.
	Clock *time.Location
	// Width is in pixels, and is kept within 240 to 2,400. The default is 1,100. Below 640, names stand above their rows.
	Width int
	// RowLink, if set, gives where a click on the name of a row leads, from the row's first and last workers.
	RowLink func(first, last string) string
	// Tall lifts the limit on the bars that a row has at once, for a close look at a worker.
	Tall bool
	// Embedded leaves out the background and the style sheet, for a page that loads [Style].
	Embedded bool
}

// narrow reports whether there is no room for names beside the rows.
func (o Options) narrow() bool { return o.Width < 640 }

// Draw writes one SVG document. The same attempts in the same order give the same bytes.
func Draw(w io.Writer, attempts []Attempt, options Options) error {
	if options.Width == 0 {
		options.Width = defaultWidth
	}
	options.Width = min(max(options.Width, minWidth), maxWidth)
	axis := newAxis(attempts, options)
	c := canvas{out: bufio.NewWriter(w), axis: axis, options: options}
	c.document(arrange(attempts, options, axis))
	return c.out.Flush()
}
