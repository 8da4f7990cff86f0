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
	name  string
	reach reach
	// Either may be nil. The second is about a workflow's own fields, and not its steps'.
	usedByStep     func(*messages.Step) bool
	usedByWorkflow func(*messages.Workflow) bool
}

func (f *feature) isInStep(step *messages.Step) bool {
	return f.usedByStep != nil && f.usedByStep(step)
}

func (f *feature) isIn(workflow *messages.Workflow) bool {
	if f.usedByWorkflow != nil && f.usedByWorkflow(workflow) {
		return true
	}
	return f.usedByStep != nil && slices.ContainsFunc(workflow.GetSteps(), f.usedByStep)
}

// Runs is the layout in which jobs share records, and may be placed in any order. No step asks for it: the leader starts
// to use it once every server has it. On a worker it means that assignments and results may travel as runs.
const Runs = "runs"

// Files is steps' inputs and outputs, and the reuse of jobs by them.
const Files = "files"

// Schedules is workflows that the leader submits at due times. No step asks for it: adding a schedule does.
const Schedules = "schedules"

// Snooze is a wait that a function asks for as it returns. No step declares it, so the leader marks it at its first use.
const Snooze = "snooze"

// Children is workflows that jobs submit. No field of a workflow asks for it: the way in which it is submitted does.
const Children = "children"

// Limits is the limits and rates that workflows share by key.
const Limits = "limits"

// Stage is a workflow whose files go with its jobs.
const Stage = "stage"

// MemoryLimits is the ladders of memory, and sizes that are enforced.
const MemoryLimits = "memory_limits"

// Steering is the pausing and changing of workflows, and the cancelling and retrying of single jobs. No workflow asks for it:
// the first such request does.
const Steering = "steering"

// Shares is the weights of workflows, and the division of the pool among users.
const Shares = "shares"

// Resident is commands that are started once, and handed one job after another.
const Resident = "resident"

var table = []feature{
	{"bash", servers, usesBash, nil},
	{Children, servers, nil, nil},
	{"delay", servers, nil, func(w *messages.Workflow) bool { return w.GetStartIn() != nil || w.GetStartAt() != nil }},
	{"expanded_env", serversAndWorkers, func(s *messages.Step) bool { return len(s.GetExpandedEnv()) > 0 }, nil},
	{Files, serversAndWorkers, usesFiles, func(w *messages.Workflow) bool { return w.GetProject() != "" }},
	{"follow", servers, func(s *messages.Step) bool { return len(s.GetEach().GetFollow()) > 0 }, nil},
	{"gather_any", servers, func(s *messages.Step) bool { return len(s.GetGatherAny()) > 0 }, nil},
	{"items_per_job", servers, func(s *messages.Step) bool { return s.GetItemsPerJob() != 0 }, nil},
	{"keep", servers, nil, func(w *messages.Workflow) bool { return w.GetKeep() != nil }},
	{Limits, servers, func(s *messages.Step) bool { return len(s.GetLimits())+len(s.GetRates()) > 0 }, nil},
	{"linger", serversAndWorkers, func(s *messages.Step) bool { return s.GetLinger() != nil }, nil},
	{MemoryLimits, serversAndWorkers, usesMemoryLimits, nil},
	{"meta", servers, nil, func(w *messages.Workflow) bool { return len(w.GetMeta()) > 0 }},
	{Resident, serversAndWorkers, func(s *messages.Step) bool { return s.GetResident() || s.GetResidentGroup() != "" }, nil},
	{"retry_delay", servers, func(s *messages.Step) bool { return s.GetRetryDelay() != nil }, nil},
	// The jobs that an update keeps are stored in runs, and in any order.
	{Runs, serversAndWorkers, nil, isUpdate},
	{Schedules, servers, nil, nil},
	{Shares, servers, nil, func(w *messages.Workflow) bool { return w.GetWeight() != 0 }},
	{"slot_and_cpus", serversAndWorkers, readsWorkerVariables, nil},
	{Snooze, servers, nil, nil},
	{Stage, serversAndWorkers, nil, isStaged},
	{Steering, servers, nil, nil},
	{"torchrun", servers, func(s *messages.Step) bool { return s.GetGang().GetTorchrun() }, nil},
	{"update", servers, nil, isUpdate},
}

func isUpdate(workflow *messages.Workflow) bool { return workflow.GetUpdates() != 0 }

func isStaged(workflow *messages.Workflow) bool {
	return workflow.GetStage() || workflow.GetStagedFiles() != nil
}

func usesFiles(step *messages.Step) bool {
	return len(step.GetInputs())+len(step.GetOutputs()) > 0 || step.GetRerun()
}

func limitsMemory(needs *messages.Needs) bool {
	return needs.GetEnforceMemory() || len(needs.GetMemoryLadder()) > 0
}

func usesMemoryLimits(step *messages.Step) bool {
	candidateHasLimit := func(candidate *messages.Candidate) bool { return limitsMemory(candidate.GetNeeds()) }
	return limitsMemory(step.GetNeeds()) || candidateHasLimit(step.GetGang().GetMaster()) || slices.ContainsFunc(step.GetCandidates(), candidateHasLimit)
}

func usesBash(step *messages.Step) bool {
	hasBash := func(candidate *messages.Candidate) bool { return candidate.GetBash() != "" }
	return step.GetBash() != "" || hasBash(step.GetGang().GetMaster()) || slices.ContainsFunc(step.GetCandidates(), hasBash)
}

func namesWhere(keep func(*feature) bool) []string {
	var names []string
	for i := range table {
		if f := &table[i]; keep(f) {
			names = append(names, f.name)
		}
	}
	return names
}

// OfServer is what a server of this release announces.
func OfServer() []string { return namesWhere(func(*feature) bool { return true }) }

// OfWorker is what a worker of this release announces.
func OfWorker() []string {
	return namesWhere(func(f *feature) bool { return f.reach == serversAndWorkers })
}

// UsedBy is what every server must have before the workflow is accepted. The workflow need not be valid.
func UsedBy(workflow *messages.Workflow) []string {
	return namesWhere(func(f *feature) bool { return f.isIn(workflow) })
}

// NeededOnWorker is what a worker must have to be given a job of the step.
func NeededOnWorker(step *messages.Step) []string {
	return namesWhere(func(f *feature) bool { return f.reach == serversAndWorkers && f.isInStep(step) })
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
