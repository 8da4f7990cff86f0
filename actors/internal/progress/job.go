package progress

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Attempt is a running attempt as other actors see it. It never changes.
type Attempt struct {
	ID        uint64
	Workflow  int64
	Key       string
	Step      *plan.Step
	Index     int64
	Number    int32
	Candidate int32
	Worker    string
	Placement *wire.Placement
}

// job is a job that runs or waits to be tried again.
type job struct {
	id      records.JobID
	record  *wire.JobRecord
	attempt *Attempt
	// wasDone says that the job had finished before a retry, and that its record from then is still stored among the
	// finished jobs.
	wasDone bool
	// mayHaveCheckpoint is false only if the job is known to have no checkpoint.
	mayHaveCheckpoint bool
	dirty             bool
}

func (j *job) last() *messages.Attempt { return j.record.Attempts[len(j.record.Attempts)-1] }

func (s *step) waitingAgain() []*job {
	return slices.SortedFunc(maps.Values(s.again), func(a, b *job) int { return cmp.Compare(a.id.Index, b.id.Index) })
}

// Idle reports whether no attempt is placed.
func (w *Workflow) Idle() bool { return len(w.attempts) == 0 }

// Running lists the attempts that run, oldest first.
func (w *Workflow) Running() []*Attempt {
	attempts := make([]*Attempt, 0, len(w.attempts))
	for _, id := range slices.Sorted(maps.Keys(w.attempts)) {
		attempts = append(attempts, w.attempts[id].attempt)
	}
	return attempts
}

func (w *Workflow) loadOpenJobs(view records.View) error {
	err := records.Each(view, records.OpenJobs(w.ID()), func(key []byte, record *wire.JobRecord) {
		j := &job{id: records.JobOf(key), record: record, mayHaveCheckpoint: true}
		w.open[j.id] = j
		if record.Placement == nil {
			w.steps[j.id.Step].keep(j)
		} else {
			w.register(j)
		}
	})
	for _, attempt := range w.Running() {
		w.queueIfAhead(w.attempts[attempt.ID])
	}
	return err
}

func (s *step) keep(j *job) {
	if s.again == nil {
		s.again = map[int64]*job{}
	}
	s.again[j.id.Index] = j
}

func (w *Workflow) register(j *job) {
	last := j.last()
	j.attempt = &Attempt{
		ID: last.Id, Workflow: w.ID(), Key: w.status.Key, Step: w.steps[j.id.Step].Step, Index: j.id.Index,
		Number: last.Number, Candidate: last.Candidate, Worker: last.Worker, Placement: j.record.Placement,
	}
	if j.attempt.Step.IsGang() {
		j.attempt.Candidate = int32(plan.CandidateOf(int(j.id.Index - 1)))
	}
	w.attempts[last.Id] = j
}

func (w *Workflow) queueIfAhead(j *job) bool {
	place := j.record.Placement
	if place.Ahead {
		w.behind[place.Slot] = append(w.behind[place.Slot], j)
		w.steps[j.id.Step].ahead++
	} else {
		w.leading[place.Slot] = true
	}
	return place.Ahead
}

// Place starts an attempt where the Prorater found room, or gives the room back if the job no longer waits.
func (w *Workflow) Place(view records.View, now time.Time, grant placement.Grant) error {
	s := &w.steps[grant.Step]
	if !s.offered || s.record.Round != grant.Revival {
		w.change.Queue.Releases = append(w.change.Queue.Releases, placement.Release{Attempt: grant.Attempt})
		return nil
	}
	j := s.again[grant.Index]
	delete(s.again, grant.Index)
	if j == nil {
		var err error
		if j, err = w.nextWaiting(view, s); err != nil {
			return err
		}
	}
	if s.IsGang() {
		// To users a gang has no candidates. A member's rank tells its kind.
		grant.Candidate = 0
	}
	j.record.State, j.record.Placement = running, grant.Placement
	j.record.Attempts = append(j.record.Attempts, &messages.Attempt{
		Id: grant.Attempt, Number: int32(len(j.record.Attempts) + 1), Worker: grant.Worker, Candidate: grant.Candidate,
		Outcome: messages.Outcome_OUTCOME_RUNNING, StartedUnixNano: now.UnixNano(),
	})
	w.register(j)
	w.touch(s)
	if w.queueIfAhead(j) {
		j.record.State = waiting
	} else {
		w.move(s, waiting, running, 1)
	}
	w.touchJob(j)
	w.moveUp(grant.Placement.Slot, now.UnixNano())
	w.change.Started = append(w.change.Started, j.attempt)
	return nil
}

// nextWaiting opens the job with the lowest index among those that wait in ranges.
func (w *Workflow) nextWaiting(view records.View, s *step) (*job, error) {
	j := &job{id: records.JobID{Step: s.Number}, record: &wire.JobRecord{}}
	if len(s.revived) == 0 {
		s.record.Tried++
		j.id.Index = s.record.Tried
	} else {
		j.id.Index = s.revived[0].first
		s.revived[0].first++
		if j.id.Index == s.revived[0].last {
			s.revived = s.revived[1:]
		}
		earlier, err := records.Get[wire.JobRecord](view, records.DoneJob(w.ID(), j.id))
		if err != nil {
			return nil, err
		}
		j.record.Attempts, j.wasDone, j.mayHaveCheckpoint = earlier.GetAttempts(), true, true
	}
	w.open[j.id] = j
	return j, nil
}

// End accepts the outcome of an attempt and returns the attempt. It returns nil if the attempt already has an outcome.
func (w *Workflow) End(now time.Time, result *wire.Result) *Attempt {
	return w.end(now, result, false)
}

// end is End with one more option: if keep is set, a gang member's place is kept for it.
func (w *Workflow) end(now time.Time, result *wire.Result, keep bool) *Attempt {
	j := w.attempts[result.Attempt]
	if j == nil {
		return nil
	}
	attempt, s, place := j.attempt, &w.steps[j.id.Step], j.record.Placement
	delete(w.attempts, attempt.ID)
	lost := result.Outcome == messages.Outcome_OUTCOME_LOST
	var unstarted uint64
	if result.Unstarted || place.Ahead && lost {
		unstarted = attempt.ID
	}
	if place.Ahead {
		w.promote(j)
	} else {
		delete(w.leading, place.Slot)
	}
	if !lost {
		// If the worker was lost, the jobs behind this one are not moved up. They are lost too, and count as never
		// having started.
		w.moveUp(place.Slot, now.UnixNano()-result.AgeNanos)
	}
	j.attempt, j.record.Placement = nil, nil

	release, state := placement.Release{Attempt: attempt.ID, Keep: keep && s.offered}, waiting
	release.Barred = w.updateBars(s, j, attempt, result)
	switch {
	case unstarted != 0:
		j.record.Attempts = j.record.Attempts[:len(j.record.Attempts)-1]
	case s.IsGang():
		// The gang as a whole succeeds or fails, and one member's failure says nothing of its worker.
		noteResult(j.last(), result, now)
		j.record.Result = result.Value
	default:
		release.Outcome, release.Ran = result.Outcome, time.Duration(result.RunningNanos)
		noteResult(j.last(), result, now)
		state = judge(j.record, s.Spec.Retries, result)
		if attempt.obstructed(result) {
			// The job may not be charged for this, but placement must still count it as a failure of the worker.
			release.Outcome = messages.Outcome_OUTCOME_FAILED
		}
	}
	w.countLeftovers(result)
	w.change.Queue.Releases = append(w.change.Queue.Releases, release)
	if state == waiting && s.record.Rest != 0 {
		state = s.record.Rest
	}
	w.move(s, running, state, 1)
	cause := failure.Cause{Message: j.record.Error, Pattern: j.record.Error}
	if result.Cause != "" {
		cause = failure.Cause{Message: failure.Message(result), Pattern: result.Cause}
	}
	if state == failed && attempt.obstructed(result) {
		tried := s.tried(j)
		j.record.Error = Clip(j.record.Error + tried)
		cause.Message += tried
		cause.Pattern += tried
	}
	w.settle(s, j, state, cause, unstarted)
	return attempt
}

// moveUp marks the first job that waits in a slot as running, if nothing else runs there.
func (w *Workflow) moveUp(slot uint64, unixNano int64) {
	if next := w.behind[slot]; len(next) > 0 && !w.leading[slot] {
		next[0].last().StartedUnixNano, w.leading[slot] = unixNano, true
		w.promote(next[0])
	}
}

// promote counts a job that was sent ahead as running.
func (w *Workflow) promote(j *job) {
	s, place := &w.steps[j.id.Step], proto.CloneOf(j.record.Placement)
	w.behind[place.Slot] = slices.DeleteFunc(w.behind[place.Slot], func(other *job) bool { return other == j })
	if len(w.behind[place.Slot]) == 0 {
		delete(w.behind, place.Slot)
	}
	place.Ahead, j.record.Placement, j.record.State = false, place, running
	s.ahead--
	w.move(s, waiting, running, 1)
	w.touchJob(j)
}

// Ahead lists the attempts that were sent ahead and are not known to have started.
func (w *Workflow) Ahead() []*Attempt {
	return slices.DeleteFunc(w.Running(), func(a *Attempt) bool { return !w.attempts[a.ID].record.Placement.Ahead })
}

// settle moves a job whose attempt has ended into state: it is either queued again or closed. A failure is counted
// under cause. If the attempt never began, unstarted is its id.
func (w *Workflow) settle(s *step, j *job, state messages.State, cause failure.Cause, unstarted uint64) {
	if state == waiting {
		j.record.State = waiting
		w.touchJob(j)
		s.keep(j)
		if s.offered && !s.IsGang() {
			w.offerAgain(s, j, unstarted)
		}
		return
	}
	w.close(j, state)
	if state == failed {
		s.noteFailure(cause, j.id.Index)
		if counts := s.record.Counts; s.TooManyFailed(counts.Failed, counts.Total()) && s.record.Rest == 0 && counts.Waiting > 0 {
			s.record.Reason = "it reached max_fails, so the jobs that waited were skipped"
			w.stop(s, skipped)
		}
	}
	w.advance(w.finishIfDone(s)...)
}

func (w *Workflow) offerAgain(s *step, j *job, unstarted uint64) {
	w.change.Queue.Offers = append(w.change.Queue.Offers, placement.Offer{
		Step: s.Step, Revival: s.record.Round, Count: 1, Index: j.id.Index,
		Avoid: failedOn(j.record), Alone: j.record.Losses >= aloneAfter, Bars: j.record.Bars, Unstarted: unstarted,
	})
}

func (w *Workflow) close(j *job, state messages.State) {
	j.record.State, j.record.Round = state, w.steps[j.id.Step].record.Round
	j.record.Bars = nil
	delete(w.open, j.id)
	w.touchJob(j)
}

// Checkpoint stores a value for the job's next attempt, and returns the current attempt. It returns nil if that has
// ended.
func (w *Workflow) Checkpoint(checkpoint *wire.Checkpoint) *Attempt {
	j := w.attempts[checkpoint.Attempt]
	if j == nil {
		return nil
	}
	j.mayHaveCheckpoint = true
	w.change.Writes.Set(records.Checkpoint(w.ID(), j.id), checkpoint.Value)
	return j.attempt
}

func (w *Workflow) touchJob(j *job) {
	w.dirty = true
	if !j.dirty {
		j.dirty, w.dirtyJobs = true, append(w.dirtyJobs, j)
	}
}

// flushJobs writes the open jobs and then the finished ones, because the store is faster when neighbouring keys are
// written together.
func (w *Workflow) flushJobs() {
	id, writes, finished := w.ID(), &w.change.Writes, &wire.FinishedRecord{}
	*writes = slices.Grow(*writes, 2*len(w.dirtyJobs)+3)
	for _, j := range w.dirtyJobs {
		if w.Eventful && len(j.record.Attempts) > 0 && !j.record.Placement.GetAhead() {
			w.change.Events = append(w.change.Events, &messages.JobEvent{
				Workflow: id, Step: w.steps[j.id.Step].Name, Index: j.id.Index, State: j.record.State, Attempt: proto.CloneOf(j.last()),
			})
		}
		writes.MoveAttemptsOut(id, j.id, j.record)
		if j.record.State.Final() {
			writes.Delete(records.OpenJob(id, j.id))
		} else {
			writes.Put(records.OpenJob(id, j.id), j.record)
		}
	}
	for _, j := range w.dirtyJobs {
		if j.record.State.Final() {
			writes.Put(records.DoneJob(id, j.id), j.record)
			finished.Steps, finished.Indexes = append(finished.Steps, int32(j.id.Step)), append(finished.Indexes, j.id.Index)
		} else if j.wasDone {
			writes.Delete(records.DoneJob(id, j.id))
		}
		j.dirty = false
		j.wasDone = false
		if j.mayHaveCheckpoint && j.record.State == succeeded {
			writes.Delete(records.Checkpoint(id, j.id))
		}
	}
	if len(finished.Steps) > 0 {
		writes.Put(records.Finished(id, w.status.Version), finished)
	}
	clear(w.dirtyJobs)
	w.dirtyJobs = w.dirtyJobs[:0]
}
