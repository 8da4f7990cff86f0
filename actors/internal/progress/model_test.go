package progress_test

import (
	"slices"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// model says what becomes of a workflow of plain steps, each of which comes after its parents. It keeps
// every job, and no counter.
type model struct {
	steps     []*modelStep
	cancelled bool
}

type modelStep struct {
	*plan.Step
	state messages.State
	jobs  []modelJob
	// stoppedAs is what becomes of a job that would wait, once the step starts no more.
	stoppedAs messages.State
}

type modelJob struct {
	state            messages.State
	failures, losses int32
}

func newModel(steps []*plan.Step) *model {
	m := &model{}
	for _, step := range steps {
		m.steps = append(m.steps, &modelStep{Step: step, state: waiting, jobs: slices.Repeat([]modelJob{{state: waiting}}, int(step.Jobs))})
	}
	m.advance()
	return m
}

func (s *modelStep) count(state messages.State) (jobs int64) {
	for _, job := range s.jobs {
		if job.state == state {
			jobs++
		}
	}
	return jobs
}

func (s *modelStep) stop(as messages.State) {
	if s.stoppedAs == 0 {
		s.stoppedAs = as
	}
	for i := range s.jobs {
		if s.jobs[i].state == waiting {
			s.jobs[i].state = s.stoppedAs
		}
	}
	if s.state == waiting {
		s.state = as
	}
}

func (m *model) advance() {
	for _, s := range m.steps {
		unended := func(e plan.Edge) bool { return !m.steps[e.Step.Number].state.Final() }
		unmet := func(e plan.Edge) bool { return !e.Any && m.steps[e.Step.Number].state != succeeded }
		switch {
		case s.state != waiting || slices.ContainsFunc(s.Parents, unended):
		case slices.ContainsFunc(s.Parents, unmet):
			s.stop(skipped)
		default:
			s.state = running
		}
		switch {
		case s.state != running || s.count(waiting)+s.count(running) > 0:
		case s.count(failed) > 0:
			s.state = failed
		case s.count(cancelled) > 0:
			s.state = cancelled
		default:
			s.state = succeeded
		}
	}
}

func (m *model) state() messages.State {
	switch {
	case m.cancelled:
		return cancelled
	case slices.ContainsFunc(m.steps, func(s *modelStep) bool { return !s.state.Final() }):
		return running
	case slices.ContainsFunc(m.steps, func(s *modelStep) bool { return s.state == failed }):
		return failed
	}
	return succeeded
}

func (m *model) end(a attempt, result *wire.Result) {
	s := m.steps[a.step]
	job := &s.jobs[a.index-1]
	job.state = waiting
	switch result.Outcome {
	case messages.Outcome_OUTCOME_SUCCEEDED:
		job.state = succeeded
	case messages.Outcome_OUTCOME_LOST:
		job.losses++
	case messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_TIMED_OUT:
		job.failures++
	}
	if result.Permanent || job.failures > s.Spec.Retries || job.losses > 5 {
		job.state = failed
	}
	tooMany := job.state == failed && s.Spec.MaxFails > 0 && s.count(failed) >= s.Spec.MaxFails
	if s.stoppedAs != 0 || tooMany && s.count(waiting) > 0 {
		s.stop(skipped)
	}
	m.advance()
}

func (m *model) cancel() bool {
	if m.state() != running {
		return false
	}
	m.cancelled = true
	for _, s := range m.steps {
		s.stop(cancelled)
	}
	m.advance()
	return true
}

func (m *model) retry() (revived int64) {
	if m.state() == succeeded {
		return 0
	}
	m.cancelled = false
	for _, s := range m.steps {
		for i, job := range s.jobs {
			if job.state.Final() && job.state != succeeded {
				s.jobs[i] = modelJob{state: waiting}
				revived++
			}
		}
		s.stoppedAs = 0
		if s.state.Final() && s.state != succeeded {
			s.state = waiting
		}
	}
	m.advance()
	return revived
}
