package report

import (
	"context"
	"fmt"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// Summary tells the user how a workflow ended, and why. Success is told only to a terminal, unless jobs could be reused:
// then nothing else shows whether they ran.
func Summary(ctx context.Context, client messages.Client, console *terminal.Console, status *messages.WorkflowStatus, reusable bool) {
	sayLeftovers(console, status.Leftovers)
	for _, line := range noticeLines(status.Notices) {
		console.Say("%s", terminal.Text(line))
	}
	sayExcesses(ctx, client, console, status)
	took := units.FormatDuration(age(status))
	if status.State == messages.State_STATE_SUCCEEDED {
		if console.Interactive {
			console.Print(console.Paint(terminal.Green, progress(status)) + " in " + took + "\n")
		} else if reusable {
			console.Say("%s in %s", progress(status), took)
		}
		return
	}
	workflow, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: status.Id}, WithSteps: true})
	var failures string
	if err == nil {
		failures, err = Failures(ctx, client, workflow)
	}
	if err != nil {
		console.Say("cannot list the failures: %v", err)
	}
	colour, reason := terminal.Red, ""
	if status.State == messages.State_STATE_CANCELLED {
		colour = terminal.Yellow
	}
	// If every job got to run, the groups of failures already give the reason, so it is not repeated.
	if c := status.Counts; status.Reason != "" && (colour == terminal.Yellow || failures == "" || c.Cancelled+c.Skipped > 0) {
		reason = ": " + terminal.Text(status.Reason)
	}
	console.Print(fmt.Sprintf("%smuster: %s after %s%s\nmuster: %s\n",
		failures, console.Paint(colour, status.State.Word()), took, reason, progress(status)))
}
