package progress

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/failure"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Attempt is a running attempt as other actors see it. It never changes.
type Attempt struct {
	ID          uint64
	Workflow    int64
	Key         string
	SubmittedAt *timestamppb.Timestamp
	// DueAt is nil unless a schedule made the workflow.
	DueAt     *timestamppb.Timestamp
	Step      *plan.Step
	Index     int64
	Number    int32
	Candidate int32
	Worker    string
	Placement *wire.Placement
	// Revival is that of its step. What the step's jobs read of other steps can change only from one revival to the next.
	Revival int32
	// Meta is that of its workflow.
	Meta map[string]string
	// Submitter is who submitted its workflow, or added the schedule that did.
	Submitter string
}

// job is a job that runs, was sent ahead or waits to be tried again.
type job struct {
	id records.JobID
	// A job has either a record of its own or a share in a run. It has neither once it has succeeded as part of a run.
	record *wire.JobRecord
	run    *run
	// attempt is nil while the job waits to be tried again.
	attempt *Attempt
	// slot is where the attempt runs or, if ahead is set, waits.
	slot  *slot
	ahead bool
	// wasDone says that the job had finished before a retry, and that its record from then is still stored among the
	// finished jobs.
	wasDone bool
	// mayHaveCheckpoint is false only if the job is known to have no checkpoint.
	mayHaveCheckpoint bool
	dirty             bool
	checks
}

func (j *job) last() *messages.Attempt { return j.record.Attempts[len(j.record.Attempts)-1] }

// nextNumber does not count the attempts, because snoozes may have left the record.
func (j *job) nextNumber() int32 {
	if len(j.record.Attempts) == 0 {
		return 1
	}
	return j.last().Number + 1
}

// waitingAgain lists the step's open jobs that have no attempt, by index.
func (s *step) waitingAgain() (jobs []*job) {
	for _, j := range s.own {
		if j.attempt == nil {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.id.Index, b.id.Index) })
	return jobs
}

// keep notes an open job that has a record of its own.
func (s *step) keep(j *job) {
	if s.own == nil {
		s.own = map[int64]*job{}
	}
	s.own[j.id.Index] = j
}

// Idle reports whether no attempt is placed.
func (w *Workflow) Idle() bool { return w.attempts.Len() == 0 }

// Running lists the attempts that run, oldest first.
func (w *Workflow) Running() []*Attempt {
	attempts := make([]*Attempt, 0, w.attempts.Len())
	for _, j := range w.attempts.Values() {
		attempts = append(attempts, j.attempt)
	}
	return attempts
}

func (w *Workflow) loadOpenJobs(view records.View) error {
	var last *run
	err := records.EachOpenJob(view, w.ID(), func(id records.JobID, record *wire.JobRecord, shared *records.OpenRun) {
		j := &job{id: id, record: record, mayHaveCheckpoint: true}
		if record.Placement != nil {
			w.register(j, w.lastAttemptOf(j))
		}
		if shared == nil {
			w.steps[id.Step].keep(j)
			w.loadDelay(j)
			return
		}
		if last == nil || last.OpenRun != shared {
			last = &run{OpenRun: shared}
		}
		j.record, j.run = nil, last
		last.open++
	})
	for _, j := range w.attempts.Values() {
		w.enterSlot(j)
	}
	return err
}

// lastAttemptOf describes the running attempt of a job that has a record of its own.
func (w *Workflow) lastAttemptOf(j *job) *Attempt {
	last := j.last()
	attempt := &Attempt{
		ID: last.Id, Workflow: w.ID(), Key: w.keyForJobs(), SubmittedAt: w.status.SubmittedAt, DueAt: w.status.DueAt, Step: w.steps[j.id.Step].Step, Index: j.id.Index,
		Number: last.Number, Candidate: last.Candidate, Worker: last.Worker, Placement: j.record.Placement,
		Revival: w.steps[j.id.Step].record.Round, Meta: w.plan.Spec.Meta, Submitter: w.submitter(),
	}
	if attempt.Step.IsGang() {
		attempt.Candidate = int32(plan.CandidateOf(int(j.id.Index - 1)))
	}
	return attempt
}

func (w *Workflow) register(j *job, attempt *Attempt) {
	j.attempt = attempt
	j.onlyChecked = attempt.Placement.OnlyCheck
	w.attempts.Put(attempt.ID, j)
}

// End accepts the outcome of an attempt and returns the attempt. It returns nil if the attempt already has an outcome.
func (w *Workflow) End(now time.Time, result *wire.Result) *Attempt {
	attempt := w.end(now, result, false)
	if attempt != nil && attempt.Step.Check != nil && w.steps[attempt.Step.Number].offered {
		// Checks that were held back may now have room.
		w.offerReady(&w.steps[attempt.Step.Number])
	}
	return attempt
}

// end is End with one more option: if keep is set, a gang member's place is kept for it.
func (w *Workflow) end(now time.Time, result *wire.Result, keep bool) *Attempt {
	j := w.attempts.Get(result.Attempt)
	if j == nil {
		return nil
	}
	attempt, s := j.attempt, &w.steps[j.id.Step]
	result = s.noteChecked(j, result)
	var neverBegan unstarted
	if result.Unstarted || j.ahead && result.Outcome == messages.Outcome_OUTCOME_LOST {
		neverBegan = unstarted{attempt.ID, result.Unstarted}
	}
	w.attempts.Delete(attempt.ID)
	w.leaveSlot(j, result, now)
	if s.IsStaged() {
		w.keepOutputs(s, attempt, result, now)
		w.noteLargeOutputs(attempt, result)
	}
	if s.IsResident() {
		result = s.noteStart(attempt, result)
	}
	if j.run != nil && fitsARun(result) {
		w.succeedInRun(s, j, result, now)
		return attempt
	}
	w.separate(j)
	j.attempt, j.record.Placement = nil, nil

	// A place is of no use to a member whose needs have changed.
	keep = keep && s.offered && attempt.Step.Class == s.Class
	release, state := placement.Release{Attempt: attempt.ID, Keep: keep}, waiting
	release.Barred = w.updateBars(s, j, attempt, result)
	switch {
	case neverBegan.attempt != 0:
		j.record.Attempts = j.record.Attempts[:len(j.record.Attempts)-1]
		if attempt.Placement.OnlyCheck && result.RunningNanos > 0 {
			release.Outcome, release.Ran = result.Outcome, time.Duration(result.RunningNanos)
		}
	case s.IsGang():
		// The gang as a whole succeeds or fails, and one member's failure says nothing of its worker.
		noteResult(j.last(), result, now)
		j.record.Result = result.Value
	default:
		release.Outcome, release.Ran, release.Reused = result.Outcome, time.Duration(result.RunningNanos), result.Reused
		release.StartedProgram = result.StartedProgram
		noteResult(j.last(), result, now)
		climbs := false
		if result.Outcome == outOfMemory {
			state, climbs = judgeOutOfMemory(j.record, s.Step, attempt, result)
		} else {
			state = judge(j.record, s.Spec.Retries, result)
		}
		if s.IsResident() && state != succeeded {
			j.record.Result = answerOfFailure(state, result)
		}
		if state == waiting && s.restOf(j.id.Index) == 0 && !climbs {
			w.delayAfter(s, j, result, now)
		}
		if attempt.obstructed(result) {
			// The job may not be charged for this, but placement must still count it as a failure of the worker.
			release.Outcome = messages.Outcome_OUTCOME_FAILED
		}
	}
	if state == succeeded {
		w.sumSuccess(s, result)
	}
	w.countLeftovers(result)
	w.countNotices(result)
	w.change.Queue.Releases = append(w.change.Queue.Releases, release)
	if state == waiting {
		state = cmp.Or(s.restOf(j.id.Index), waiting)
	}
	w.move(s, running, state, 1)
	cause := failure.Cause{Message: j.record.Error, Pattern: j.record.Error}
	if result.Cause != "" && result.Outcome != outOfMemory && !result.OutlivedWorker {
		cause = failure.Cause{Message: failure.Message(result), Pattern: result.Cause}
	}
	if state == failed && attempt.obstructed(result) {
		tried := s.tried(j)
		j.record.Error = Clip(failure.WithClause(j.record.Error, tried))
		cause.Message = failure.WithClause(cause.Message, tried)
		cause.Pattern += tried
	}
	if state == failed && cause.Pattern != j.record.Error {
		j.record.FailurePattern = Clip(cause.Pattern)
	}
	w.settle(s, j, state, cause, neverBegan)
	return attempt
}

// unstarted is an attempt that does not count, because it is not known to have begun. It is zero for any other.
type unstarted struct {
	attempt uint64
	// returned says that the worker gave it back, so that it is known not to have begun.
	returned bool
}

// settle moves a job whose attempt has ended into state: it is either queued again or closed. A failure is counted
// under cause.
func (w *Workflow) settle(s *step, j *job, state messages.State, cause failure.Cause, neverBegan unstarted) {
	if state == waiting {
		j.record.State = waiting
		w.touchJob(j)
		if s.offered && !s.IsGang() {
			w.offerAgain(s, j, neverBegan)
		}
		return
	}
	w.close(j, state)
	if state == succeeded {
		w.releaseFollowers(s, j.id.Index)
	}
	if state == failed {
		w.skipFollowers(j)
		s.noteFailure(cause, j.id.Index)
		if counts := s.record.Counts; s.TooManyFailed(counts.Failed, counts.Total()) && s.record.Rest == 0 && counts.Waiting > 0 {
			s.record.Reason = "it reached max_fails, so the jobs that waited were skipped"
			w.stop(s, skipped)
		}
		if s.cannotStart() {
			w.giveUpOnProgram(s)
		}
	}
	w.advance(w.finishIfDone(s)...)
}

func (w *Workflow) offerAgain(s *step, j *job, neverBegan unstarted) {
	if j.isDelayed() {
		return
	}
	offer := placement.Offer{
		Step: s.toPlace(s.mustRun(j)), Revival: s.record.Round, Count: 1, Index: j.id.Index, Checked: s.mustRun(j),
		Unstarted: neverBegan.attempt, Returned: neverBegan.returned, Snoozed: j.hasSnoozed(),
	}
	if offer.Step.CheckOf == nil {
		offer.Avoid, offer.Alone, offer.Bars = failedOn(j.record), j.record.Losses >= aloneAfter, j.record.Bars
		offer.UnprovenLosses = j.record.UnprovenLosses
		offer.Outgrown = j.record.OutgrownMemory
	}
	w.change.Queue.Offers = append(w.change.Queue.Offers, offer)
}

func (w *Workflow) close(j *job, state messages.State) {
	s := &w.steps[j.id.Step]
	j.record.State, j.record.Round = state, s.record.Round
	j.record.Bars = nil
	if state == cancelled {
		j.record.Error = s.ruleOf(j.id.Index).Cause
	}
	s.dropDelay(j)
	delete(s.own, j.id.Index)
	w.touchJob(j)
	w.endParent(j.id)
}

// Checkpoint stores a value for the job's next attempt, and returns the current attempt. It returns nil if that has
// ended.
func (w *Workflow) Checkpoint(checkpoint *wire.Checkpoint) *Attempt {
	j := w.attempts.Get(checkpoint.Attempt)
	if j == nil {
		return nil
	}
	j.mayHaveCheckpoint = true
	w.change.Writes.Set(records.Checkpoint(w.ID(), j.id), checkpoint.Value)
	return j.attempt
}
