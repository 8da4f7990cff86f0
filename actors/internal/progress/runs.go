package progress

import (
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// run is jobs that were placed together for the first time. They share a record until each either succeeds, and joins
// a finished run, or needs a record of its own.
type run struct {
	*records.OpenRun
	// open counts the jobs that have not left it.
	open  int
	dirty bool
}

// startRun gives the grant's first places to jobs that have never been placed.
func (w *Workflow) startRun(s *step, jobs indexset.Span, grant placement.Grant, now time.Time) {
	record := &wire.OpenRunRecord{
		FirstAttempt: grant.Attempt, Worker: grant.Worker, Candidate: grant.Candidate, PlacedUnixNano: now.UnixNano(), Placement: grant.Placement,
	}
	r := &run{OpenRun: &records.OpenRun{Step: s.Number, Jobs: jobs, Record: record}, open: int(jobs.Len())}
	w.touchRun(r)
	w.change.Started = slices.Grow(w.change.Started, r.open)
	members, attempts := make([]job, r.open), make([]Attempt, r.open)
	for i := range members {
		index := jobs.First + int64(i)
		members[i] = job{id: records.JobID{Step: s.Number, Index: index}, run: r}
		attempts[i] = Attempt{
			ID: r.AttemptOf(index), Workflow: w.ID(), Key: w.keyForJobs(), SubmittedAt: w.status.SubmittedAt, DueAt: w.status.DueAt, Step: s.Step, Index: index,
			Number: 1, Candidate: grant.Candidate, Worker: grant.Worker, Placement: r.PlacementOf(index), Revival: s.record.Round,
			Meta: w.plan.Spec.Meta, Submitter: w.submitter(),
		}
		w.start(s, &members[i], &attempts[i], now)
	}
}

// fitsARun reports whether a result is a success that a finished run can hold in full.
func fitsARun(result *wire.Result) bool {
	return result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && !result.Unstarted &&
		result.Error == "" && result.StderrTail == "" && len(result.Leftovers)+len(result.Notices) == 0
}

// succeedInRun closes a job of a run whose result fits a finished run.
func (w *Workflow) succeedInRun(s *step, j *job, result *wire.Result, now time.Time) {
	attempt := j.attempt
	assumed, _ := j.run.StartOf(j.id.Index)
	started, ended := timesOf(result, assumed, now)
	w.successes = append(w.successes, records.Success{
		Job: j.id, Attempt: attempt.ID, Worker: attempt.Worker, Candidate: attempt.Candidate, ExitCode: result.ExitCode,
		StartedUnixNano: started, EndedUnixNano: ended, PeakMemory: result.PeakMemory, LogBytes: result.LogBytes, Result: result.Value,
		Reused: result.Reused, Why: Clip(result.Why), MemoryLimit: attempt.MemoryLimit(), CPUNanos: result.CpuNanos,
	})
	if j.mayHaveCheckpoint {
		w.change.Writes.Delete(records.Checkpoint(w.ID(), j.id))
	}
	w.leaveRun(j)
	j.attempt = nil
	w.endParent(j.id)
	w.updateBars(s, j, attempt, result)
	release := placement.Release{Attempt: attempt.ID, Outcome: result.Outcome, Ran: time.Duration(result.RunningNanos), Reused: result.Reused}
	release.StartedProgram = result.StartedProgram
	w.change.Queue.Releases = append(w.change.Queue.Releases, release)
	w.move(s, running, succeeded, 1)
	w.sumSuccess(s, result)
	w.releaseFollowers(s, j.id.Index)
	w.advance(w.finishIfDone(s)...)
}

// separate gives a job a record of its own, if it is in a run.
func (w *Workflow) separate(j *job) {
	if j.run != nil {
		j.record = j.run.RecordOf(j.id.Index)
		w.steps[j.id.Step].keep(j)
		w.leaveRun(j)
	}
}

func (w *Workflow) leaveRun(j *job) {
	r := j.run
	j.run = nil
	r.Drop(j.id.Index)
	r.open--
	if r.open == 0 {
		w.touchRun(r)
	}
}
