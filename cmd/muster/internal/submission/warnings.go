package submission

import (
	"github.com/muster/muster/cmd/muster/internal/warnings"
)

// Warnings lists what is allowed, and passed on as typed, but was probably meant otherwise.
func (s *Submission) Warnings() []string {
	s.subject.Workflow = s.Workflow
	if s.file != nil {
		s.subject.Sheets = s.file.Sheets
		s.subject.Texts = s.file.Texts
	}
	return warnings.Check(&s.subject)
}
