package progress

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Excuse turns a failure to start into a hand-back, which costs the job nothing, unless no other worker was left to try.
func (a *Attempt) Excuse(result *wire.Result) *wire.Result {
	if !a.obstructed(result) || a.Placement.LastResort {
		return result
	}
	excused := proto.CloneOf(result)
	excused.Outcome = messages.Outcome_OUTCOME_HANDED_BACK
	return excused
}

// obstructed reports whether the attempt's machine kept it from starting, whether or not Excuse has turned that into a
// hand-back.
func (a *Attempt) obstructed(result *wire.Result) bool {
	ended := result.Outcome == messages.Outcome_OUTCOME_FAILED || result.Outcome == messages.Outcome_OUTCOME_HANDED_BACK
	return ended && result.Obstacle != wire.Result_OBSTACLE_UNSPECIFIED && !result.Unstarted && !a.Step.IsFunction()
}

// barsStep reports whether an obstacle would stop every job of the step on that worker.
func (a *Attempt) barsStep(obstacle wire.Result_Obstacle) bool {
	switch {
	case a.Step.IsGang(), obstacle == wire.Result_OBSTACLE_DIRECTORY, obstacle == wire.Result_OBSTACLE_ENVIRONMENT:
		return true
	case obstacle == wire.Result_OBSTACLE_PROGRAM:
		return a.Step.IsResident() || !a.Step.Candidates[a.Candidate].Command.ProgramVaries()
	}
	return false
}

// findBar returns the index of the bar on the attempt's worker and candidate, for any instance of that worker, or -1.
func (a *Attempt) findBar(bars []*wire.BarRecord) int {
	return slices.IndexFunc(bars, func(bar *wire.BarRecord) bool { return bar.Worker == a.Worker && bar.Candidate == a.Candidate })
}

// withoutBar returns the bars without the one on the attempt's worker and candidate. It makes a new list, because the
// Prorater may be reading the old one.
func (a *Attempt) withoutBar(bars []*wire.BarRecord) []*wire.BarRecord {
	at := a.findBar(bars)
	if at < 0 {
		return slices.Clone(bars)
	}
	return slices.Concat(bars[:at], bars[at+1:])
}

// Bar is a worker that has just been barred from a step.
type Bar struct {
	Step string
	*wire.BarRecord
}

// updateBars adds or lifts a bar, according to what an outcome shows about whether the worker can start the job. It
// reports whether the outcome bars the worker from the whole step.
func (w *Workflow) updateBars(s *step, j *job, attempt *Attempt, result *wire.Result) bool {
	if !attempt.obstructed(result) {
		// Only an attempt that was placed in spite of a bar shows that the obstacle has gone.
		ran := result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && attempt.Placement.LastResort && !result.Reused
		if ran && attempt.findBar(s.bars) >= 0 {
			w.change.Writes.Delete(records.Bar(w.ID(), s.Number, attempt.Candidate, attempt.Worker))
			w.setBars(s, attempt.withoutBar(s.bars))
		}
		return false
	}
	bar := &wire.BarRecord{
		Worker: attempt.Worker, Instance: attempt.Placement.Instance, Candidate: attempt.Candidate, Round: s.record.Round,
	}
	if !attempt.barsStep(result.Obstacle) {
		if bars := attempt.withoutBar(j.record.Bars); len(bars) < messages.MaxJobBars {
			// The reason is in the attempt. Repeating all of it would swell the record.
			const longest = 200
			bar.Reason = result.Error[:min(len(result.Error), longest)]
			j.record.Bars = append(bars, bar)
		}
		return false
	}
	if at := attempt.findBar(s.bars); at < 0 || s.bars[at].Instance != bar.Instance {
		bar.Reason = Clip(result.Error)
		w.change.Writes.Put(records.Bar(w.ID(), s.Number, bar.Candidate, bar.Worker), bar)
		w.setBars(s, append(attempt.withoutBar(s.bars), bar))
		if !attempt.Placement.LastResort {
			w.change.Bars = append(w.change.Bars, Bar{s.Name, bar})
		}
	}
	return true
}

func (w *Workflow) setBars(s *step, bars []*wire.BarRecord) {
	s.bars = bars
	others := slices.DeleteFunc(w.change.Queue.Bars, func(told placement.StepBars) bool { return told.Step == s.Number })
	w.change.Queue.Bars = append(others, placement.StepBars{Step: s.Number, Bars: bars})
}

// loadBars reads a step's bars. It skips those from before the step was last retried, which a leader of the first
// release does not delete.
func (w *Workflow) loadBars(view records.View, s *step) error {
	if !s.placed.Any() {
		return nil
	}
	err := records.Each(view, records.Bars(w.ID(), s.Number), func(_ []byte, bar *wire.BarRecord) {
		if bar.Round == s.record.Round {
			s.bars = append(s.bars, bar)
		}
	})
	if len(s.bars) > 0 {
		w.change.Queue.Bars = append(w.change.Queue.Bars, placement.StepBars{Step: s.Number, Bars: s.bars})
	}
	return err
}

// liftBars gives every worker another chance at a step. It reports whether waiting jobs had bars of
// their own, as those must then be offered anew.
func (w *Workflow) liftBars(s *step) (jobsChanged bool) {
	for _, bar := range s.bars {
		w.change.Writes.Delete(records.Bar(w.ID(), s.Number, bar.Candidate, bar.Worker))
	}
	if len(s.bars) > 0 {
		w.setBars(s, nil)
		w.touch(s)
	}
	for _, j := range s.waitingAgain() {
		if len(j.record.Bars) > 0 {
			j.record.Bars = nil
			w.touchJob(j)
			jobsChanged = true
		}
	}
	return jobsChanged
}

// tried returns a clause that names the workers that could not start a job, to be appended to its error. It returns ""
// if there was only one, since the attempt already names that.
func (s *step) tried(j *job) string {
	bars := slices.Concat(s.bars, j.record.Bars)
	if !slices.ContainsFunc(bars, func(bar *wire.BarRecord) bool { return bar.Worker != j.last().Worker }) {
		return ""
	}
	return fmt.Sprintf(" (tried on %s)", placement.NameWorkers(append(bars, &wire.BarRecord{Worker: j.last().Worker})))
}

// triedForGang is [step.tried] for the member whose failure ended a gang. It returns "" unless that was a failure to
// start.
func (s *step) triedForGang(j *job) string {
	barred := func(bar *wire.BarRecord) bool { return bar.Worker == j.last().Worker && bar.Reason == j.last().Error }
	if len(j.record.Attempts) == 0 || !slices.ContainsFunc(s.bars, barred) {
		return ""
	}
	return s.tried(j)
}
