// Package warnings finds what is allowed, and runs as typed, but was probably meant otherwise.
//
// A warning is one line that names the cause and what to type. No rule may speak of an ordinary correct command, since
// people stop reading warnings that are often wrong.
package warnings

import (
	"slices"

	"github.com/muster/muster/cmd/muster/internal/habits"
	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

// Subject is what the rules look at.
type Subject struct {
	Workflow *messages.Workflow
	// Command is the words of the command as they were typed, and Lists the words from the first ::: or :::: on. Both are
	// empty for a workflow file.
	Command, Lists []string
	Jobs           habits.Jobs
	// Env is what --env gave.
	Env map[string]string
	// Input is looked at only for a command line with no source of items.
	Input Input
	// Sheets are the lists and tables that were read from files, and Texts how the values of a workflow file were typed.
	Sheets []*items.Sheet
	Texts  [][]workflowfile.Text
}

// A rule returns its warning, or "" if it has none. So each rule warns at most once in a run.
type rule func(*Subject) string

// Check gives the warnings of all the rules.
func Check(subject *Subject) (found []string) {
	seen := *subject
	seen.Workflow = asJobsSeeIt(subject.Workflow)
	for _, check := range slices.Concat(commandLineRules, scriptRules, outputRules, placeholderRules, itemRules, fileRules, environmentRules, flagRules) {
		if warning := check(&seen); warning != "" {
			found = append(found, warning)
		}
	}
	return found
}

// eachStep makes a rule that warns about the first step at fault.
func eachStep(check func(*messages.Step) string) rule {
	return func(subject *Subject) string {
		for _, step := range subject.Workflow.GetSteps() {
			if warning := check(step); warning != "" {
				return warning
			}
		}
		return ""
	}
}
