// Package timeline draws attempts by worker, over time, as SVG.
//
// Each worker is a row and each attempt a bar. Where bars would be too many, a row shows how many attempts ran at once,
// and where workers would be too many, neighbours by name share a row. So a drawing stays small whatever it is given.
package timeline

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"time"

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
	minWidth     = 640
	maxWidth     = 2400
)

// Attempt is one try at a job. Its texts may hold anything.
type Attempt struct {
	Worker string
	// Label names the job, in a tooltip.
	Label string
	// Link, if set, is where a click on the bar leads.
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
			Worker: a.Worker, Label: fmt.Sprintf("%s #%d, attempt %d", job.Step, job.Index, a.Number),
			Start: time.Unix(0, a.StartedUnixNano), Outcome: a.Outcome,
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
	// Width is in pixels, and is kept within 640 to 2,400. The default is 1,100.
	Width int
	// Embedded leaves out the background and the style sheet, for a page that loads [Style].
	Embedded bool
}

// Draw writes one SVG document. The same attempts in the same order give the same bytes.
func Draw(w io.Writer, attempts []Attempt, options Options) error {
	if options.Width == 0 {
		options.Width = defaultWidth
	}
	options.Width = min(max(options.Width, minWidth), maxWidth)
	axis := newAxis(attempts, options)
	c := canvas{out: bufio.NewWriter(w), axis: axis, options: options}
	c.document(arrange(attempts, options.Workers, axis))
	return c.out.Flush()
}
