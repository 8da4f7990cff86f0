package progress

import (
	"fmt"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A job of a step that follows others is blocked until the jobs with its items have succeeded there. When one of those
// fails, it is skipped at once, with a record that names the cause. Jobs can also be lost by the million, as when a step
// reaches max_fails. Their followers get no records: they stay blocked until nothing else is left of their step, which is
// then stopped.

// following is what a step keeps in memory in order to follow or be followed. Load works it out from the jobs' records.
type following struct {
	// succeededJobs is kept only if the step has followers.
	succeededJobs indexset.Set
	// givenUp holds the blocked jobs that no longer wait, because they have been skipped or cancelled.
	givenUp indexset.Set
}

// awaitingItems counts the waiting jobs that are blocked.
func (s *step) awaitingItems() int64 {
	if s.record.Rest != 0 || len(s.Follow) == 0 {
		return 0
	}
	return s.blocked.Len() - s.givenUp.Len()
}

// beginFollowing blocks the followers' jobs in a new workflow.
func (w *Workflow) beginFollowing() {
	for i := range w.steps {
		s := &w.steps[i]
		if len(s.Follow) == 0 {
			continue
		}
		// Its jobs will be placed out of order.
		w.useRuns()
		w.blockFollower(s)
	}
}

func (w *Workflow) loadFollowing(view records.View) error {
	for i := range w.steps {
		switch s := &w.steps[i]; {
		case len(s.Followers) == 0 || s.record.Counts.Succeeded == 0:
		case s.record.Counts.Succeeded == s.record.Counts.Total():
			s.succeededJobs.Add(s.allJobs())
		default:
			if err := w.jobsOf(view, s).AddFinished(succeeded, &s.succeededJobs); err != nil {
				return err
			}
		}
	}
	for i := range w.steps {
		s := &w.steps[i]
		w.blockFollower(s)
		if err := w.findGivenUp(view, s); err != nil {
			return err
		}
	}
	return nil
}

// findGivenUp reads afresh which of a step's blocked jobs no longer wait.
func (w *Workflow) findGivenUp(view records.View, s *step) error {
	s.givenUp = indexset.Set{}
	if s.awaitingItems() == 0 || s.record.Counts.Skipped+s.record.Counts.Cancelled == 0 {
		return nil
	}
	return s.eachIdle(w.jobsOf(view, s), &s.blocked, func(jobs indexset.Span, state messages.State) {
		if state != waiting {
			s.givenUp.Add(jobs)
		}
	})
}

func (s *step) giveUpBlocked(jobs indexset.Span) {
	for span := range s.blocked.Within(jobs) {
		s.givenUp.Add(span)
	}
}

// blockFollower works out afresh which jobs of a step that is not offered have yet to get their items.
func (w *Workflow) blockFollower(s *step) {
	s.blocked = indexset.Set{}
	for _, followed := range s.Follow {
		parent := &w.steps[followed.Number]
		if parent.unexpanded() {
			s.blocked.Add(s.allJobs())
		}
		for gap := range parent.succeededJobs.Gaps(parent.allJobs()) {
			s.blocked.Add(parent.jobsSharing(gap, s))
		}
	}
}

// jobsSharing gives the jobs of a step with the same items that take any item of these jobs.
func (s *step) jobsSharing(jobs indexset.Span, other *step) indexset.Span {
	shared := s.JobsSharing(jobs, other.Step)
	shared.Last = min(shared.Last, other.record.Counts.Total())
	return shared
}

// expandHeirs counts the jobs of the steps that share the items which a step has just been given.
func (w *Workflow) expandHeirs(s *step, items int64) {
	for _, planned := range s.Heirs {
		heir := &w.steps[planned.Number]
		w.countJobs(heir, items)
		w.blockFollower(heir)
		w.cancelPicked(heir)
	}
}

// mayStartEarly reports whether a step may start while steps that it follows have yet to end.
func (w *Workflow) mayStartEarly(s *step) bool {
	if s.parents > len(s.Follow) || s.blocked.Len() == s.record.Counts.Total() {
		return false
	}
	for _, edge := range s.Parents {
		// A followed step that waits may yet turn out to be outdated, and its successes with it.
		if state := w.steps[edge.Step.Number].record.State; state == waiting || state == running && !edge.ByItem {
			return false
		}
	}
	return w.reasonToSkip(s) == ""
}

// releaseFollowers lets the items of a job that has succeeded go on.
func (w *Workflow) releaseFollowers(s *step, index int64) {
	if len(s.Followers) == 0 {
		return
	}
	s.succeededJobs.Add(indexset.One(index))
	for _, planned := range s.Followers {
		follower := &w.steps[planned.Number]
		jobs := s.jobsSharing(indexset.One(index), follower)
		for next := jobs.First; next <= jobs.Last; next++ {
			if w.hasItems(follower, next) {
				w.Ready(follower.Number, indexset.One(next))
				w.touch(follower)
			}
		}
		if follower.record.State == waiting {
			w.advance(follower)
		}
	}
}

func (w *Workflow) hasItems(s *step, index int64) bool {
	for _, followed := range s.Follow {
		parent := &w.steps[followed.Number]
		if parent.unexpanded() || !parent.succeededJobs.HasAll(s.jobsSharing(indexset.One(index), parent)) {
			return false
		}
	}
	return true
}

// skipFollowers skips the jobs that follow one that has failed, however far down.
func (w *Workflow) skipFollowers(failure *job) {
	first := &w.steps[failure.id.Step]
	if len(first.Followers) == 0 {
		return
	}
	cause := Clip(fmt.Sprintf("job %d of step %q failed: %s", failure.id.Index, first.Name, failure.record.Error))
	for lost := []records.JobID{failure.id}; len(lost) > 0; lost = lost[1:] {
		s := &w.steps[lost[0].Step]
		for _, planned := range s.Followers {
			follower := &w.steps[planned.Number]
			jobs := s.jobsSharing(indexset.One(lost[0].Index), follower)
			for index := jobs.First; index <= jobs.Last; index++ {
				if follower.maySkip(index) {
					lost = append(lost, w.skipJob(follower, index, cause))
				}
			}
		}
	}
}

// maySkip reports whether a blocked job can be given a record that says it was skipped. One that may have run before its
// step was redone cannot, because that would replace the record of its attempts.
func (s *step) maySkip(index int64) bool {
	mayHaveRun := s.record.RedoneIn > 0 && s.placed.Has(index)
	return s.record.Rest == 0 && !s.givenUp.Has(index) && !mayHaveRun
}

func (w *Workflow) skipJob(s *step, index int64, cause string) records.JobID {
	j := &job{id: records.JobID{Step: s.Number, Index: index}, record: &wire.JobRecord{Error: cause}}
	s.placed.Add(indexset.One(index))
	s.givenUp.Add(indexset.One(index))
	w.close(j, skipped)
	w.move(s, waiting, skipped, 1)
	return j.id
}

// skipStranded stops a step that has nothing left but jobs whose items will not come.
func (w *Workflow) skipStranded(s *step) {
	r := s.record
	if len(s.Follow) == 0 || s.parents > 0 || r.State != running || r.Rest != 0 || r.Counts.Running > 0 || r.Counts.Waiting > s.awaitingItems() {
		return
	}
	for _, followed := range s.Follow {
		if parent := &w.steps[followed.Number]; parent.record.State != succeeded {
			r.SkipCause = Clip(parent.cause())
			w.stop(s, skipped)
			return
		}
	}
}
