package progress

import "github.com/muster/muster/actors/internal/indexset"

// Block keeps jobs from being ready until [Workflow.Ready] names them, as if they followed jobs that have yet to succeed.
func (w *Workflow) Block(step int, jobs indexset.Span) {
	s := &w.steps[step]
	s.blocked.Add(jobs)
	s.ready.MoveTo(&s.withheld, jobs)
}
