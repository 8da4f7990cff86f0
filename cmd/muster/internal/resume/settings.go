package resume

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/messages"
)

// mostNotes is how many steps are named for one reason.
const mostNotes = 10

// retried gives the steps whose needs a retry overrides: those with failed or cancelled jobs or, if
// there is none, those that are running.
func retried(steps []*messages.StepStatus) []int {
	var hurt, running []int
	for i, step := range steps {
		if step.Counts.GetFailed()+step.Counts.GetCancelled() > 0 {
			hurt = append(hurt, i)
		} else if step.State == messages.State_STATE_RUNNING {
			running = append(running, i)
		}
	}
	if len(hurt) > 0 {
		return hurt
	}
	return running
}

func overridden(base, over *messages.Needs) *messages.Needs {
	merged := &messages.Needs{}
	proto.Merge(merged, base)
	if over != nil && over.Memory != nil {
		merged.MemoryLadder = nil
	}
	proto.Merge(merged, over)
	return merged
}

func changes(base, over *messages.Needs) bool {
	return !proto.Equal(overridden(base, over), overridden(base, nil))
}

// changeNeeds gives the one override that leaves each retried step with the needs now given for it,
// and applies it to stored. It gives nil if nothing changed, or if no one override will do.
func changeNeeds(stored, given *messages.Workflow, steps []*messages.StepStatus) *messages.Needs {
	affected := retried(steps)
	first := slices.IndexFunc(affected, func(i int) bool { return changes(stored.Steps[i].Needs, given.Steps[i].Needs) })
	if first < 0 {
		return nil
	}
	override := given.Steps[affected[first]].Needs
	for _, i := range affected {
		step := stored.Steps[i]
		if len(step.Candidates) > 0 || !proto.Equal(overridden(step.Needs, override), overridden(step.Needs, given.Steps[i].Needs)) {
			return nil
		}
	}
	for _, i := range affected {
		stored.Steps[i].Needs = overridden(stored.Steps[i].Needs, override)
	}
	return override
}

// ignoredSettings says which of the settings now given for unfinished steps will not take effect.
func ignoredSettings(earlier *messages.GetWorkflowResponse, given *messages.Workflow) []string {
	stored, steps := earlier.Spec, earlier.Steps
	var notes []string
	if startDiffers(earlier, given) {
		notes = append(notes, "the workflow keeps the start time that it was submitted with")
	}
	if given.CancelWhen != nil && !proto.Equal(stored.CancelWhen, given.CancelWhen) {
		notes = append(notes, "the workflow keeps the cancel file and deadline that it was submitted with")
	}
	if given.Keep != nil && !proto.Equal(stored.Keep, given.Keep) {
		notes = append(notes, "the workflow is kept for as long as was set when it was submitted")
	}
	if given.Weight != 0 && given.Weight != cmp.Or(earlier.Status.GetWeight(), 1) {
		notes = append(notes, "the workflow keeps the weight that it has")
	}
	for i, step := range steps {
		if step.State == messages.State_STATE_SUCCEEDED || len(notes) == mostNotes {
			continue
		}
		if names := differingFields(stored.Steps[i], given.Steps[i]); len(names) > 0 {
			notes = append(notes, fmt.Sprintf("step %q keeps the %s that it was submitted with", step.Name, strings.Join(names, " and ")))
		}
	}
	if len(notes) > 0 {
		notes[len(notes)-1] += "; add --update to change that"
	}
	return notes
}

func differingFields(stored, given *messages.Step) []string {
	var names []string
	given.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch name := string(field.Name()); {
		case name == "each", name == "cwd", name == "needs" && !changes(stored.Needs, given.Needs):
		case !value.Equal(stored.ProtoReflect().Get(field)):
			names = append(names, name)
		}
		return true
	})
	slices.Sort(names)
	return names
}
