// Package feature lists what workflows have gained since the first release. Older code ignores the fields that it does
// not know, so workers and servers announce their features by name, and none is given work that it would misread.
//
// It is shared by the actors, the servers and the clients. Nothing in it is for programs to use.
package feature

import (
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

// reach says which processes must know a feature.
type reach int

const (
	// servers is for a feature that the leader turns into an assignment which any worker understands.
	servers reach = iota
	serversAndWorkers
)

type feature struct {
	// The name is stored and announced, so it never changes. It is made of lower-case letters, digits and underscores.
	name   string
	reach  reach
	usedBy func(*messages.Step) bool
}

// Runs is the layout in which jobs share records, and may be placed in any order. No step asks for it: the leader starts
// to use it once every server has it. On a worker it means that assignments and results may travel as runs.
const Runs = "runs"

// Files is steps' inputs and outputs, and the reuse of jobs by them.
const Files = "files"

// update is a workflow that takes over the successes of an earlier one.
const update = "update"

var table = []feature{
	{"bash", servers, usesBash},
	{"expanded_env", serversAndWorkers, func(s *messages.Step) bool { return len(s.GetExpandedEnv()) > 0 }},
	{Files, serversAndWorkers, func(s *messages.Step) bool { return len(s.GetInputs())+len(s.GetOutputs()) > 0 || s.GetRerun() }},
	{"follow", servers, func(s *messages.Step) bool { return len(s.GetEach().GetFollow()) > 0 }},
	{"gather_any", servers, func(s *messages.Step) bool { return len(s.GetGatherAny()) > 0 }},
	{"items_per_job", servers, func(s *messages.Step) bool { return s.GetItemsPerJob() != 0 }},
	{"linger", serversAndWorkers, func(s *messages.Step) bool { return s.GetLinger() != nil }},
	{Runs, serversAndWorkers, func(*messages.Step) bool { return false }},
	{"slot_and_cpus", serversAndWorkers, readsWorkerVariables},
	{"torchrun", servers, func(s *messages.Step) bool { return s.GetGang().GetTorchrun() }},
	{update, servers, func(*messages.Step) bool { return false }},
}

func usesBash(step *messages.Step) bool {
	hasBash := func(candidate *messages.Candidate) bool { return candidate.GetBash() != "" }
	return step.GetBash() != "" || hasBash(step.GetGang().GetMaster()) || slices.ContainsFunc(step.GetCandidates(), hasBash)
}

func namesWhere(keep func(feature) bool) []string {
	var names []string
	for _, f := range table {
		if keep(f) {
			names = append(names, f.name)
		}
	}
	return names
}

// OfServer is what a server of this release announces.
func OfServer() []string { return namesWhere(func(feature) bool { return true }) }

// OfWorker is what a worker of this release announces.
func OfWorker() []string {
	return namesWhere(func(f feature) bool { return f.reach == serversAndWorkers })
}

// UsedBy is what every server must have before the workflow is accepted. The workflow need not be valid.
func UsedBy(workflow *messages.Workflow) []string {
	return namesWhere(func(f feature) bool {
		return usedByWhole(workflow, f.name) || slices.ContainsFunc(workflow.GetSteps(), f.usedBy)
	})
}

// usedByWhole reports whether a workflow's own fields, and not its steps', use a feature.
func usedByWhole(workflow *messages.Workflow, name string) bool {
	switch name {
	case Files:
		return workflow.GetProject() != ""
	case update, Runs:
		// The jobs that an update keeps are stored in runs, and in any order.
		return workflow.GetUpdates() != 0
	}
	return false
}

// NeededOnWorker is what a worker must have to be given a job of the step.
func NeededOnWorker(step *messages.Step) []string {
	return namesWhere(func(f feature) bool { return f.reach == serversAndWorkers && f.usedBy(step) })
}

// Missing gives the needed features that are not among those announced.
func Missing(needed, announced []string) []string {
	var missing []string
	for _, name := range needed {
		if !slices.Contains(announced, name) {
			missing = append(missing, name)
		}
	}
	return missing
}

// Phrase names one or more features in a sentence.
func Phrase(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return "the feature " + strings.Join(names, "")
	}
	return "the features " + strings.Join(names[:last], ", ") + " and " + names[last]
}

// KeyPrefix, followed by a feature's name, is a key of the store. It is set, for good, by the first commit that
// uses the feature, so that a server can tell whether it understands the state without reading it all.
const KeyPrefix = "m:feature:"
