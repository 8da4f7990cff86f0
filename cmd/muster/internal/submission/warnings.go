package submission

import (
	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/cmd/muster/internal/warnings"
)

// Warnings lists what is allowed, and passed on as typed, but was probably meant otherwise.
func (s *Submission) Warnings() []string {
	s.subject.Workflow = s.Workflow
	found := warnings.Check(&s.subject)
	for _, step := range s.Workflow.Steps {
		for _, source := range step.Each.GetSources() {
			found = append(found, items.Doubts(source, step.Cwd)...)
		}
	}
	return found
}
