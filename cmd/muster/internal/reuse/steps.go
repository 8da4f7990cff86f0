// Package reuse looks at a workflow's files from the command line's side: what a run would do with them, and which of them
// earlier runs have left behind. It changes none.
package reuse

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// parentsOf names the steps that a step waits for in any way.
func parentsOf(step *messages.Step) []string {
	parents := slices.Concat(step.After, step.AfterAny, step.Gather, step.GatherAny, step.Each.GetFollow())
	if from := step.Each.GetFrom(); from != "" {
		parents = append(parents, from)
	}
	return parents
}

// parentsFirst gives a copy of a valid workflow in which each step comes after those that it waits for.
func parentsFirst(workflow *messages.Workflow) *messages.Workflow {
	sorted := proto.CloneOf(workflow)
	unplaced := make(map[string]*messages.Step, len(sorted.Steps))
	for _, step := range sorted.Steps {
		unplaced[step.Name] = step
	}
	written := sorted.Steps
	sorted.Steps = nil
	var place func(name string)
	place = func(name string) {
		step := unplaced[name]
		if step == nil {
			return
		}
		delete(unplaced, name)
		for _, parent := range parentsOf(step) {
			place(parent)
		}
		sorted.Steps = append(sorted.Steps, step)
	}
	for _, step := range written {
		place(step.Name)
	}
	return sorted
}

// setItems gives a step with each.from its items, so that its jobs can be previewed.
func setItems(step *messages.Step, items []string) {
	if !slices.Contains(step.After, step.Each.From) {
		step.After = append(step.After, step.Each.From)
	}
	step.Each = &messages.Each{Sources: []*messages.Source{{Values: items}}}
}

// outputsOf gives the absolute paths of a job's outputs.
func outputsOf(job *wire.Assignment) []string {
	paths := make([]string, len(job.Files.GetOutputs()))
	for i, path := range job.Files.GetOutputs() {
		paths[i] = files.Locate(job.Cwd, path)
	}
	return paths
}
