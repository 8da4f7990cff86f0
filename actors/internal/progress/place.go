package progress

import (
	"time"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Place starts attempts where the Prorater found room, and gives back the room that no job waits for any longer. A grant
// that names no job takes the ready jobs with the lowest indexes.
func (w *Workflow) Place(view records.View, now time.Time, grant placement.Grant) error {
	s := &w.steps[grant.Step]
	if !s.offered || s.record.Round != grant.Revival {
		w.decline(grant)
		return nil
	}
	j := s.own[grant.Index]
	if grant.Placement.OnlyCheck && s.Check != nil {
		// The commands are checked in turn, whichever candidate's labels the worker has.
		grant.Candidate = 0
		if j != nil {
			grant.Candidate = j.nextCheck
		}
	}
	if j != nil {
		w.startOwn(s, j, grant, now)
		return nil
	}
	if s.singled.Has(grant.Index) {
		return w.placeSingled(view, s, grant, now)
	}
	s.queued -= int64(grant.Count)
	for grant.Count > 0 && s.ready.Len() > 0 {
		first, _ := s.ready.Next(1)
		taken, err := w.placeReady(view, s, first, grant, now)
		if err != nil {
			return err
		}
		s.ready.Remove(taken)
		s.placed.Add(taken)
		grant = restOf(grant, int(taken.Len()))
	}
	w.decline(grant)
	return nil
}

func (w *Workflow) decline(grant placement.Grant) {
	for i := range uint64(grant.Count) {
		w.change.Queue.Releases = append(w.change.Queue.Releases, placement.Release{Attempt: grant.Attempt + i})
	}
}

// restOf gives a grant without its first places.
func restOf(grant placement.Grant, taken int) placement.Grant {
	grant.Attempt += uint64(taken)
	grant.Count -= taken
	if grant.Count > 0 && !grant.Placement.Ahead {
		grant.Placement = records.CopyPlacement(grant.Placement)
		grant.Placement.Slot = grant.Attempt
	}
	return grant
}

// placeReady starts as many of the first of these ready jobs as can share a record, and returns them.
func (w *Workflow) placeReady(view records.View, s *step, jobs indexset.Span, grant placement.Grant, now time.Time) (indexset.Span, error) {
	before, anyBefore := s.placed.Next(jobs.First)
	revived := anyBefore && before.First == jobs.First
	// A run does not say in which revival its jobs succeeded, which matters in a step that can be redone.
	if !revived && !s.Repeatable && w.mayUseRuns(view) {
		jobs.Last = min(jobs.Last, jobs.First+int64(min(grant.Count, records.MaxOpenRun))-1)
		if anyBefore {
			jobs.Last = min(jobs.Last, before.First-1)
		}
		w.startRun(s, jobs, grant, now)
		return jobs, nil
	}
	j := &job{id: records.JobID{Step: s.Number, Index: jobs.First}, record: &wire.JobRecord{}}
	if revived {
		earlier, err := records.Get[wire.JobRecord](view, records.DoneJob(w.ID(), j.id))
		if err != nil {
			return jobs, err
		}
		j.record.Attempts, j.wasDone, j.mayHaveCheckpoint = earlier.GetAttempts(), true, true
		if earlier.GetRound() < s.record.RedoneIn {
			// The checkpoint was made from another input.
			w.change.Writes.Delete(records.Checkpoint(w.ID(), j.id))
		}
	}
	s.keep(j)
	w.startOwn(s, j, grant, now)
	return indexset.One(jobs.First), nil
}

// startOwn gives the grant's first place to a job that has a record of its own.
func (w *Workflow) startOwn(s *step, j *job, grant placement.Grant, now time.Time) {
	if s.IsGang() {
		// To users a gang has no candidates. A member's rank tells its kind.
		grant.Candidate = 0
	}
	s.dropDelay(j)
	j.record.State, j.record.Placement = running, grant.Placement
	if grant.Placement.Ahead {
		j.record.State = waiting
	}
	j.record.Attempts = append(j.record.Attempts, &messages.Attempt{
		Id: grant.Attempt, Number: j.nextNumber(), Worker: grant.Worker, Candidate: grant.Candidate,
		Outcome: messages.Outcome_OUTCOME_RUNNING, StartedUnixNano: now.UnixNano(), MemoryLimit: records.MemoryLimit(grant.Placement),
	})
	w.start(s, j, w.lastAttemptOf(j), now)
}

func (w *Workflow) start(s *step, j *job, attempt *Attempt, now time.Time) {
	w.register(j, attempt)
	w.touch(s)
	w.touchJob(j)
	w.enterSlot(j)
	if j.ahead {
		w.moveUp(j.slot, now.UnixNano())
	} else {
		w.move(s, waiting, running, 1)
	}
	w.change.Started = append(w.change.Started, attempt)
}
