package family

import (
	"slices"

	"github.com/muster/muster/messages"
)

// Permit refuses a workflow that a job may not submit. A worker's token must not lead to a command being run, to a file
// being looked at, or to another's results being copied.
func Permit(spec *messages.Workflow) error {
	switch {
	case spec.GetUpdates() != 0:
		return deny("a job cannot update a workflow")
	case spec.GetCancelWhen().GetFile() != "":
		return deny("a job cannot have a file watched; use a deadline or a Go detector")
	case spec.GetStage() || spec.GetStagedFiles() != nil:
		return deny("a job cannot stage files")
	case spec.GetProject() != "":
		return deny("a job cannot name a project's folder")
	}
	for _, step := range spec.GetSteps() {
		if runsCommand(step) {
			return deny("a job can submit only functions, and step %.40q is or may be a command", step.GetName())
		}
		if len(step.Inputs)+len(step.Outputs) > 0 {
			return deny("a job cannot declare files, as step %.40q does", step.Name)
		}
	}
	return nil
}

func runsCommand(step *messages.Step) bool {
	own := &messages.Candidate{Run: step.GetRun(), Shell: step.GetShell(), Bash: step.GetBash()}
	return step.GetFunction() == "" || hasCommand(own) || hasCommand(step.Gang.GetMaster()) || slices.ContainsFunc(step.Candidates, hasCommand)
}

func hasCommand(c *messages.Candidate) bool {
	return len(c.GetRun()) > 0 || c.GetShell() != "" || c.GetBash() != ""
}

func deny(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_DENIED, format, args...)
}
