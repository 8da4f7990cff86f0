package submission

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

// HasOutputs reports whether any job of the workflow could be reused.
func (s *Submission) HasOutputs() bool {
	return slices.ContainsFunc(s.Workflow.Steps, workflowfile.HasOutputs)
}

// Reruns reports whether --rerun has named a step.
func (s *Submission) Reruns() bool {
	return slices.ContainsFunc(s.Workflow.Steps, (*messages.Step).GetRerun)
}

// addFiles gives the one step of a command line its outputs, and makes the current directory the project.
func (f *Flags) addFiles(workflow *messages.Workflow, command string) (err error) {
	step := workflow.Steps[0]
	for _, typed := range f.outputs {
		step.Outputs = append(step.Outputs, parseOutput(typed, command, step.Each))
	}
	if !workflowfile.HasFiles(step) {
		return nil
	}
	if workflow.Project, err = os.Getwd(); err != nil {
		return fmt.Errorf("cannot tell the current directory, where the records of outputs are kept: %w", err)
	}
	return nil
}

var namedPath = regexp.MustCompile(`^([A-Za-z_]\w*)=(.+)$`)

// parseOutput reads PATH or NAME=PATH. A path may itself start like lr={lr}/, so what stands before the = is a name only
// if the command has a placeholder for it that no column fills.
func parseOutput(typed, command string, each *messages.Each) *messages.Output {
	match := namedPath.FindStringSubmatch(typed)
	if match == nil {
		return &messages.Output{Path: typed}
	}
	name, path := match[1], match[2]
	isColumn := slices.ContainsFunc(each.GetSources(), func(source *messages.Source) bool {
		return slices.ContainsFunc(source.Columns, func(column string) bool { return strings.EqualFold(strings.TrimSpace(column), name) })
	})
	placeholder := regexp.MustCompile(`(?i)(^|[^${])\{` + name + `[./]{0,2}\}`)
	if isColumn || !placeholder.MatchString(command) {
		return &messages.Output{Path: typed}
	}
	return &messages.Output{Name: name, Path: path}
}

// markReruns applies --rerun.
func markReruns(workflow *messages.Workflow, wanted []string) error {
	if len(wanted) == 0 {
		return nil
	}
	names := stepNames(workflow)
	if len(names) == 0 {
		return nil
	}
	for _, name := range wanted {
		at := slices.Index(names, name)
		if at < 0 {
			return fmt.Errorf("--rerun: there is no step %q; the steps are %.300s", name, strings.Join(names, ", "))
		}
		workflow.Steps[at].Rerun = true
	}
	return nil
}

// stepNames gives the name of each step. That of a command line is the leader's choice, and is not known if the workflow
// is invalid or has no jobs.
func stepNames(workflow *messages.Workflow) (names []string) {
	if workflow.Steps[0].Name != "" {
		for _, step := range workflow.Steps {
			names = append(names, step.Name)
		}
		return names
	}
	jobs, err := preview(workflow)
	if err != nil {
		return nil
	}
	for job := range jobs {
		return []string{job.Step}
	}
	return nil
}
