package report

import (
	"context"
	"os/exec"
	"regexp"
	"slices"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// notFound matches the ways in which a program is said not to be in PATH. The first group is its name.
var notFound = []*regexp.Regexp{
	regexp.MustCompile(`"([^"/\s]+)": (?:program|executable file) not found in \$?PATH`),
	// This is the message of dash and bash.
	regexp.MustCompile(`(?m): ([^/\s:]+): (?:command )?not found\r?$`),
	regexp.MustCompile(`(?m)command not found: ([^/\s]+)$`),
	// This is the message of programs that start another, as env does in a script's first line.
	regexp.MustCompile(`\b(?:env|nice|nohup|xargs|timeout|stdbuf): (?:failed to run command )?['‘]?([^/\s'’]+)['’]?: No such file`),
}

// SuggestPath advises --env PATH if jobs on a cluster failed because they lacked a program that the user's own PATH
// has. It is only advice, so it says nothing if the cluster does not answer.
func SuggestPath(ctx context.Context, client messages.Client, console *terminal.Console, status *messages.WorkflowStatus) {
	if status.Counts.GetFailed() == 0 {
		return
	}
	ref := &messages.WorkflowRef{Id: status.Id}
	workflow, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: ref, WithSteps: true})
	if err != nil {
		return
	}
	groups := commonestFirst(workflow)
	for _, group := range groups[:min(len(groups), mostGroups)] {
		if len(group.Examples) == 0 {
			continue
		}
		job, err := pages.Job(ctx, client, status.Id, group.step, slices.Min(group.Examples))
		if err != nil {
			return
		}
		for _, program := range missingPrograms(job.Error + "\n" + output.LastAttempt(job).GetStderrTail()) {
			path, err := exec.LookPath(program)
			if err != nil {
				continue
			}
			if inheritsPath(ctx, client, ref, group.step) {
				console.Say("the worker has no %q in its PATH, and yours has %s; if the workers can reach that file, run the command again with --env PATH",
					program, terminal.Text(path))
			}
			return
		}
	}
}

func missingPrograms(text string) (programs []string) {
	for _, pattern := range notFound {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			programs = append(programs, match[1])
		}
	}
	return programs
}

// inheritsPath reports whether a step is known to run with its worker's PATH.
func inheritsPath(ctx context.Context, client messages.Client, ref *messages.WorkflowRef, name string) bool {
	workflow, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: ref, WithSteps: true, WithSpec: true})
	if err != nil {
		return false
	}
	at := slices.IndexFunc(workflow.Steps, func(step *messages.StepStatus) bool { return step.Name == name })
	if at < 0 {
		return false
	}
	_, own := workflow.Spec.Steps[at].Env["PATH"]
	return !own
}
