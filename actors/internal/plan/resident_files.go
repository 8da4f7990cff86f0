package plan

import (
	"slices"
	"strings"

	"github.com/muster/muster/actors/internal/template"
)

// HasCommonFiles reports whether the step is staged and resident, and all its jobs have the same inputs and no outputs. Its
// programs' folders then need no work between jobs.
func (s *Step) HasCommonFiles() bool { return s.Files != nil && s.Files.common }

func (s *Step) findCommonFiles() bool {
	isOwn := func(read Read) bool { return !read.Gathered }
	varies := func(input *template.Path) bool {
		_, fixed := input.Fixed()
		return !fixed
	}
	// A retry of an ancestor that has failed can add to the inputs while the step runs.
	return s.IsResident() && s.IsStaged() && len(s.outputs) == 0 && !s.followsOutputs && !s.outrunsFailures &&
		!slices.ContainsFunc(s.Files.Reads, isOwn) && !slices.ContainsFunc(s.Files.Inputs, varies)
}

// MayAnswerInFile reports whether a job's result may be in the file store, as its output wire.LargeResult.
func (s *Step) MayAnswerInFile() bool { return s.IsResident() && s.IsStaged() }

// NamedByItem gives the values of an item that count as words of the job's command. A resident command has none of them, and yet
// a job must not be reused once the file that its item names has changed.
func (s *Step) NamedByItem(item []string) []string {
	if !s.IsResident() || len(s.outputs) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(item), func(value string) bool {
		return value == "" || len(value) > template.MaxPath || strings.Contains(value, "\x00")
	})
}
