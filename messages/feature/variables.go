package feature

import (
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

// readsWorkerVariables reports whether a command names a variable that older workers leave unset. A program that reads one
// by itself cannot be seen from here.
func readsWorkerVariables(step *messages.Step) bool {
	if step.GetFunction() != "" && len(step.Candidates) == 0 && step.Gang == nil {
		return false
	}
	for _, name := range []string{"MUSTER_SLOT", "MUSTER_CPUS"} {
		if _, isOwn := step.GetEnv()[name]; isOwn {
			continue
		}
		inText := func(text string) bool { return strings.Contains(text, name) }
		inCandidate := func(c *messages.Candidate) bool {
			return inText(c.GetShell()) || inText(c.GetBash()) || slices.ContainsFunc(c.GetRun(), inText)
		}
		own := &messages.Candidate{Run: step.GetRun(), Shell: step.GetShell(), Bash: step.GetBash()}
		if inCandidate(own) || inCandidate(step.GetGang().GetMaster()) || slices.ContainsFunc(step.GetCandidates(), inCandidate) {
			return true
		}
	}
	return false
}
