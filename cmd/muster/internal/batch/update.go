package batch

import (
	"context"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// replacedByUpdate is the reason with which an update cancels the earlier workflow.
const replacedByUpdate = "replaced by an update"

// findToUpdate gives the workflow that --update goes on with, or nil.
func (b *Batch) findToUpdate(ctx context.Context, client messages.Client, ref *messages.WorkflowRef) (*resume.Earlier, error) {
	if err := b.Submission.ResolveAfter(ctx, client); err != nil {
		return nil, err
	}
	earlier, err := resume.FindToUpdate(ctx, client, ref, b.Submission.Workflow)
	if earlier == nil || b.reusesInsteadOfResuming(earlier.Status) {
		return nil, err
	}
	// On a cluster a user's latest workflow may be anything, and an update would cancel it.
	if earlier.Unrelated && earlier.Status.EndedAt == nil && ref.Submitter != "" {
		return nil, exit.Usage.Errorf("your latest workflow has not ended, and has no command in common with this run: %s\n"+
			"To update it all the same, first cancel it: %s\nTo update another, give its --name or --key",
			report.Title(earlier.Status), b.Where.Suggest("cancel", strconv.FormatInt(earlier.Status.Id, 10)))
	}
	return earlier, nil
}

// mustBeCancelled reports whether a workflow is to be updated, and has yet to end.
func mustBeCancelled(earlier *resume.Earlier) bool {
	return earlier != nil && earlier.Outdated && earlier.Status.EndedAt == nil
}

// cancelOutdatedIn cancels a private directory's workflow that is to be updated, before a node with a worker can go on with it.
func (b *Batch) cancelOutdatedIn(ctx context.Context, config cluster.Config, earlier *resume.Earlier) error {
	if !mustBeCancelled(earlier) {
		return nil
	}
	if earlier.Leased > 0 {
		b.Console.Say("%s may still run until the lease from before the crash and --kill-after have run out, by default after 26s",
			terminal.Count(earlier.Leased, "exclusive job"))
	}
	return cancelUnfinished(ctx, config, replacedByUpdate)
}

// prepareUpdate makes the submission an update of the earlier workflow, which it cancels if need be.
func (b *Batch) prepareUpdate(ctx context.Context, client messages.Client, earlier *resume.Earlier) error {
	status := earlier.Status
	b.Console.Say("updating %s: %s of its %s had succeeded", report.Title(status),
		humanize.Comma(status.Counts.GetSucceeded()), terminal.Count(status.Counts.Total(), "job"))
	b.Submission.Workflow.Updates = status.Id
	if b.ownsState {
		return forgetBefore(ctx, client, status)
	}
	if b.shared && mustBeCancelled(earlier) {
		b.Console.Say("cancelling workflow %d, and waiting for its jobs to stop", status.Id)
		return cancelAndWait(ctx, client, status.Id, replacedByUpdate)
	}
	return nil
}

// forgetBefore keeps a project's directory from growing with each update. A workflow that did not get to run a job may be an
// update that has yet to keep jobs of those before it, so those stay.
func forgetBefore(ctx context.Context, client messages.Client, earlier *messages.WorkflowStatus) error {
	counts := earlier.Counts
	if earlier.State != messages.State_STATE_SUCCEEDED && counts.GetFailed() == 0 && counts.GetSucceeded() == earlier.Reused {
		return nil
	}
	for status, err := range pages.Workflows(ctx, client, false) {
		if err == nil && status.Id < earlier.Id {
			_, err = messages.Call(ctx, client, &messages.ForgetRequest{Id: status.Id})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sayWhatWasKept adds to the summary of an update. With outputs the summary has a count already, of all that was reused.
func (a *attachment) sayWhatWasKept() {
	if earlier := a.Submission.Workflow.Updates; earlier != 0 && !a.Submission.HasOutputs() {
		a.Console.Say("kept %s of %s from workflow %d", humanize.Comma(a.status.Reused), terminal.Count(a.status.Counts.Total(), "job"), earlier)
	}
}
