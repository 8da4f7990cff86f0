package simulation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/cmd/muster/internal/units"
)

// OutcomeJSON is what --json prints.
type OutcomeJSON struct {
	Jobs       int64   `json:"jobs"`
	Attempts   int64   `json:"attempts"`
	Makespan   float64 `json:"makespan_seconds"`
	LowerBound float64 `json:"lower_bound_seconds"`
	TraceHash  string  `json:"trace_hash"`
	Crashes    int64   `json:"crashes"`
	State      string  `json:"state"`
	Reason     string  `json:"reason"`
}

// PrintJSON describes the outcome for programs, on one line.
func (o *Outcome) PrintJSON(out io.Writer) error {
	return json.NewEncoder(out).Encode(OutcomeJSON{
		o.Status.Counts.Total(), o.Attempts, float64(o.Makespan) / 1e9, float64(o.LowerBound) / 1e9, o.TraceHash,
		o.Crashes, o.Status.State.Word(), o.Status.Reason,
	})
}

// Print describes the outcome for people.
func (o *Outcome) Print(out io.Writer) error {
	state := o.Status.State.Word()
	if o.Status.Reason != "" {
		state += ": " + terminal.Text(o.Status.Reason)
	}
	_, err := fmt.Fprintf(out, "state        %s\njobs         %s\nattempts     %d\ncrashes      %d\nmakespan     %s\nlower bound  %s\n",
		state, report.Counts(o.Status.Counts), o.Attempts, o.Crashes, units.FormatDuration(o.Makespan), units.FormatDuration(o.LowerBound))
	return err
}

// Draw writes the timeline to a file, as SVG.
func (o *Outcome) Draw(path, title string) error {
	var svg bytes.Buffer
	err := timeline.Draw(&svg, o.Timeline, timeline.Options{Title: title, Workers: o.Workers})
	if err == nil {
		err = os.WriteFile(path, svg.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write the timeline: %w", err)
	}
	return nil
}
