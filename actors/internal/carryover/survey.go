// Package carryover decides which jobs of an update are kept: those that run the same as a job that succeeded in the
// earlier workflow, and above which nothing runs again.
//
// All of that can be decided before any job starts. A job is kept only if all that is above it is kept, so whatever it
// reads, through each.from or gather, is already known from the earlier results.
//
// An update is a new workflow. Changing a workflow in place would renumber its jobs, and every key, log and watch goes by
// index. Kept results are copied, a portion for each commit, and from then on the earlier workflow is not needed. An update
// that is stopped sooner has run nothing, so the next one reads the workflow before it.
package carryover

import (
	"slices"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// A portion ends once it has looked at this many jobs and steps, or has read this many bytes. That bounds how long it
// holds a snapshot, and the size of its commit.
const (
	portionJobs  = 3072
	portionBytes = 4 << 20
)

// Workflow reads what is committed of one workflow.
type Workflow interface {
	// Counts counts a step's jobs. It gives nil while the step's items are still to come from another step.
	Counts(step *plan.Step) (*messages.Counts, error)
	Item(step *plan.Step, index int64) ([]string, error)
	// Gathered gives the encoded value that a step gathers, or nil if it gathers nothing.
	Gathered(step *plan.Step) ([]byte, error)
	// Success gives nil for a job that has not succeeded.
	Success(step *plan.Step, index int64) (*Success, error)
}

// Success is what is known of a job that succeeded.
type Success struct {
	Candidate int32
	Result    []byte
	// Log is that of the attempt that ran it, which may be several updates back. It is nil if that is unknown.
	Log *messages.KeptLog
	// RanAs, if set, is its step with the settings that it ran with, which may have been changed since.
	RanAs *plan.Step
}

// Kept is a job of the update that is not to run.
type Kept struct {
	Step  int
	Index int64
	Success
}

// Decisions is what one call of [Survey.Continue] has found. It must be committed before the next call.
type Decisions struct {
	Kept []Kept
	// Expand, if set, is a step with each.from whose parent has been kept whole, and which is to be given its items.
	Expand *plan.Step
	// Done says that every job which has not been kept so far is to run.
	Done bool
}

// Survey goes through the steps of an update, a portion at a time. Two surveys of the same workflows decide the same, so
// one that was cut short can start again.
type Survey struct {
	// pairs holds the steps that are not finished yet. matching is nil until the first of them has been started.
	pairs    []pair
	matching *matching
	// askedToExpand says that the first of pairs has been the Expand of a portion.
	askedToExpand bool
	// steps is by the steps' numbers in the update.
	steps []findings
}

// findings is what is known of one step of the update.
type findings struct {
	kept indexset.Set
	// jobs is set only if any may be kept.
	jobs int64
	// whole says that nothing runs in the step or above it.
	whole bool
}

// NewSurvey starts the survey of later, which updates earlier.
func NewSurvey(earlier, later *plan.Plan) *Survey {
	s := &Survey{steps: make([]findings, len(later.Steps))}
	if !isAfterMore(earlier, later) {
		s.pairs = pairSteps(earlier, later)
	}
	return s
}

// isAfterMore reports whether the update is after a workflow that the earlier one was not after. That is new work above
// every job.
func isAfterMore(earlier, later *plan.Plan) bool {
	before := slices.Sorted(slices.Values(earlier.Spec.After))
	return slices.ContainsFunc(later.Spec.After, func(id int64) bool {
		_, found := slices.BinarySearch(before, id)
		return !found
	})
}

// portion is the state of one call of [Survey.Continue].
type portion struct {
	Decisions
	earlier, later Workflow
	looked, bytes  int
	// uncommitted holds the numbers of the steps of which this portion has kept jobs.
	uncommitted map[int]bool
}

func (p *portion) full() bool { return p.looked >= portionJobs || p.bytes >= portionBytes }

func (p *portion) success(step *plan.Step, index int64) (*Success, error) {
	success, err := p.earlier.Success(step, index)
	if success != nil {
		p.bytes += len(success.Result)
	}
	return success, err
}

func (p *portion) fingerprint(r *recipe, index int64, item []string, candidate int32) fingerprint {
	sum, hashed := r.of(index, item, candidate)
	p.bytes += hashed
	return sum
}

func (p *portion) keep(step *plan.Step, index int64, candidate int32, success *Success) {
	kept := Kept{Step: step.Number, Index: index, Success: Success{Candidate: candidate}}
	if !step.IsFunction() {
		kept.Log = success.Log
	}
	if step.Read || step.IsFunction() {
		kept.Result = success.Result
	}
	p.Kept = append(p.Kept, kept)
	p.uncommitted[step.Number] = true
}

// Continue decides about some more jobs. The earlier workflow must be the same in every call.
func (s *Survey) Continue(earlier, later Workflow) (Decisions, error) {
	p := &portion{earlier: earlier, later: later, uncommitted: map[int]bool{}}
	for len(s.pairs) > 0 && !p.full() {
		if s.matching == nil {
			mustWait, err := s.startStep(p)
			if mustWait || err != nil {
				return p.Decisions, err
			}
		} else if err := s.continueStep(p); err != nil {
			return Decisions{}, err
		}
	}
	p.Done = len(s.pairs) == 0
	return p.Decisions, nil
}

// startStep either begins to match the next step, passes over it, or reports that it must wait for a commit.
func (s *Survey) startStep(p *portion) (mustWait bool, err error) {
	was, step := s.pairs[0].earlier, s.pairs[0].later
	p.looked++
	runsAbove := slices.ContainsFunc(step.Parents, func(edge plan.Edge) bool { return !edge.ByItem && !s.steps[edge.Step.Number].whole })
	if was == nil || runsAbove {
		s.finishStep(false)
		return false, nil
	}
	if readsResults(step) && slices.ContainsFunc(step.Parents, func(edge plan.Edge) bool { return p.uncommitted[edge.Step.Number] }) {
		return true, nil
	}
	now, err := p.later.Counts(step)
	if err != nil {
		return false, err
	}
	if now == nil && step.From != nil && !s.askedToExpand {
		s.askedToExpand = true
		p.Expand = step
		return true, nil
	}
	before, err := p.earlier.Counts(was)
	switch {
	case err != nil:
		return false, err
	case now != nil && now.Total() == 0:
		s.finishStep(true)
	case now == nil || before.GetSucceeded() == 0:
		s.finishStep(false)
	default:
		s.startMatching(p, before.Total(), now.Total())
	}
	return false, nil
}

func (s *Survey) startMatching(p *portion, earlierJobs, laterJobs int64) {
	was, step := s.pairs[0].earlier, s.pairs[0].later
	m := &matching{earlier: p.recipe(p.earlier, was), later: p.recipe(p.later, step), earlierJobs: earlierJobs, laterJobs: laterJobs}
	if m.earlier == nil || m.later == nil {
		s.finishStep(false)
		return
	}
	m.free = func(index int64) bool { return s.followsOnlyKept(step, index) }
	m.unmatched.Add(indexset.Span{First: 1, Last: laterJobs})
	s.matching = m
	s.steps[step.Number].jobs = laterJobs
}

// followsOnlyKept reports whether every job that has one of this job's items, in the steps that it follows, is kept.
func (s *Survey) followsOnlyKept(step *plan.Step, index int64) bool {
	for _, followed := range step.Follow {
		parent := &s.steps[followed.Number]
		shared := step.JobsSharing(indexset.One(index), followed)
		kept, found := parent.kept.Next(shared.First)
		if !found || kept.First != shared.First || kept.Last < min(shared.Last, parent.jobs) {
			return false
		}
	}
	return true
}

func readsResults(step *plan.Step) bool { return step.From != nil || len(step.Gather) > 0 }

// recipe gives nil for a step whose input cannot be put together, such as one that is too large. Its jobs then run, and
// report that themselves.
func (p *portion) recipe(w Workflow, step *plan.Step) *recipe {
	gathered, err := w.Gathered(step)
	if err != nil {
		return nil
	}
	p.bytes += len(gathered)
	return newRecipe(step, gathered)
}

func (s *Survey) continueStep(p *portion) error {
	m, step := s.matching, s.pairs[0].later
	before := len(p.Kept)
	// A gang is kept whole or not at all, so it is never divided between two portions.
	for !m.done() && (!p.full() || step.IsGang()) {
		p.looked++
		if err := m.advance(p); err != nil {
			return err
		}
	}
	if step.IsGang() && int64(len(p.Kept)-before) < m.laterJobs {
		p.Kept = p.Kept[:before]
	}
	kept := &s.steps[step.Number].kept
	for _, job := range p.Kept[before:] {
		kept.Add(indexset.One(job.Index))
	}
	if m.done() {
		s.finishStep(kept.Len() == m.laterJobs)
	}
	return nil
}

func (s *Survey) finishStep(allKept bool) {
	step := s.pairs[0].later
	runsAbove := slices.ContainsFunc(step.Parents, func(edge plan.Edge) bool { return !s.steps[edge.Step.Number].whole })
	s.steps[step.Number].whole = allKept && !runsAbove
	s.pairs = s.pairs[1:]
	s.matching = nil
	s.askedToExpand = false
}
