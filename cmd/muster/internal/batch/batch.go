// Package batch is `muster run`: it starts or resumes a workflow, on a cluster or on a private node, and
// stays with it to the end.
package batch

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/habits"
	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/cmd/muster/internal/sshpool"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// abortPatience is how long to spend cancelling a workflow whose submit was interrupted.
const abortPatience = 3 * time.Second

// Batch is one run. The end of the context given to its methods cancels the workflow.
type Batch struct {
	Submission *submission.Submission
	Console    *terminal.Console
	// Where is the flags that later commands need to find this run.
	Where *target.Flags
	// Jobs is the value of -j.
	Jobs                             habits.Jobs
	Resume, InOrder, Tag, LineBuffer bool
	// Hosts are those of --ssh, for a private run.
	Hosts []sshpool.Host
	// Update lets a resumed run differ from the earlier one.
	Update bool
	// OutputWait is how long to wait for output whose server is down.
	OutputWait time.Duration
	// Accompany is called once the workflow exists, and what it returns is called before the client is closed, with the
	// last status that was seen. That is nil if there was none.
	Accompany func(client messages.Client, workflow int64) (leave func(last *messages.WorkflowStatus))

	// kept says that the workflow outlives this process, and shared that it is on a cluster.
	kept, shared bool
	// ownsState says that the directory is the project's, and supersedes that the user's has unfinished work to cancel.
	ownsState, supersedes bool
	// forgetsEarlier says that the project's directory still holds the workflows of earlier staged runs.
	forgetsEarlier bool
	// mayNotFit says that some step needs more than the private node has, unless it is reused or stays on its lower rungs.
	mayNotFit bool
	// pool is nil unless the run has workers on other hosts.
	pool     *sshpool.Pool
	sequence output.Sequence
	reasons  report.Reasons
}

// Kept reports whether the workflow can still be looked at once this process has ended. It is known by the time of Accompany.
func (b *Batch) Kept() bool { return b.kept }

// start is where to begin watching a workflow.
type start struct {
	id, version int64
	// request is nil for a workflow that this run did not submit.
	request *messages.SubmitRequest
}

// OnCluster runs the batch on the cluster that t leads to.
func (b *Batch) OnCluster(ctx context.Context, t *target.Target) error {
	b.kept, b.shared = true, true
	if err := b.Submission.LimitParallel(b.Jobs); err != nil {
		return err
	}
	// The first calls give up soon. Once there is work to lose, the run waits for the servers to return.
	first, err := t.Connect(ctx)
	if errors.Is(err, cluster.ErrUnreachable) {
		return fmt.Errorf("%w\nTo run on this machine alone, add --local", err)
	} else if err != nil {
		return err
	}
	earlier, err := b.findEarlier(ctx, first, &messages.WorkflowRef{Submitter: target.Submitter()})
	first.Close()
	if err != nil || b.nothingLeft(earlier) {
		return err
	}
	session, err := t.Attach(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	from, warnings, err := b.begin(ctx, session, earlier)
	if err != nil {
		return err
	}
	b.Console.Say("running as workflow %d on the cluster of %s", from.id, terminal.Text(t.Origin))
	b.Console.Warn(warnings...)
	return b.attach(ctx, session, from)
}

// findEarlier gives the workflow to resume, or nil: the one with the key or else the name that was
// given, or else the latest.
func (b *Batch) findEarlier(ctx context.Context, client messages.Client, latest *messages.WorkflowRef) (*resume.Earlier, error) {
	if !b.Resume {
		return nil, nil
	}
	ref := latest
	if key := b.Submission.Key; key != "" {
		ref = &messages.WorkflowRef{Key: key}
	} else if name := b.Submission.Workflow.Name; name != "" {
		ref = &messages.WorkflowRef{Name: name}
	}
	if err := b.Submission.KeepStartOf(ctx, client, ref); err != nil {
		return nil, err
	}
	find := b.findToResume
	if b.Update {
		find = b.findToUpdate
	}
	earlier, err := find(ctx, client, ref)
	if err == nil {
		err = b.catchUp(ctx, client, earlier)
	}
	if err != nil || earlier == nil || earlier.Outdated || !b.InOrder || len(earlier.Remaining) == 0 {
		return earlier, err
	}
	done := &messages.ListJobsRequest{
		Workflow: &messages.WorkflowRef{Id: earlier.Status.Id}, States: []messages.State{messages.State_STATE_SUCCEEDED}, Brief: true, PageSize: 10_000,
	}
	for job, err := range pages.Jobs(ctx, client, done) {
		if err != nil {
			return nil, err
		}
		b.sequence.Skip(job)
	}
	return earlier, nil
}

func (b *Batch) findToResume(ctx context.Context, client messages.Client, ref *messages.WorkflowRef) (*resume.Earlier, error) {
	earlier, err := resume.Find(ctx, client, ref, b.Submission.AsSubmitted())
	mismatch, _ := errors.AsType[*resume.MismatchError](err)
	switch {
	case mismatch != nil && b.reusesInsteadOfResuming(mismatch.Status), earlier != nil && b.reusesInsteadOfResuming(earlier.Status):
		return nil, nil
	case earlier != nil && b.Submission.Reruns():
		return nil, exit.Usage.Errorf("--resume keeps the jobs that succeeded in %s, so it cannot be used with --rerun unless you add --update",
			report.Title(earlier.Status))
	case mismatch != nil && b.Submission.Workflow.Stage:
		return nil, b.refuseStagedMismatch(mismatch)
	case mismatch != nil:
		return nil, exit.Usage.Errorf("%w\nTo list its jobs: %s\nTo keep the jobs that are the same and run the rest, add --update\n"+
			"Repeat it as it was, or %s", err, b.Where.Suggest("jobs", strconv.FormatInt(mismatch.Status.Id, 10)), b.howToStartAfresh())
	}
	return earlier, err
}

// howToStartAfresh returns advice that will not itself be refused. A directory refuses new work while it holds
// unfinished work, and a key refuses any other work.
func (b *Batch) howToStartAfresh() string {
	switch {
	case !b.shared && !b.Submission.HasOutputs():
		return "start afresh with another directory as --dir"
	case b.Submission.Key != "":
		return "start afresh with another --key"
	}
	return "start afresh without --resume"
}

// nothingLeft reports, also to the user, whether the workflow to resume has already succeeded.
func (b *Batch) nothingLeft(earlier *resume.Earlier) bool {
	if earlier == nil || earlier.Outdated || earlier.Status.State != messages.State_STATE_SUCCEEDED {
		return false
	}
	b.Console.Say("nothing to resume: %s is already done (%s)", report.Title(earlier.Status), report.Counts(earlier.Status.Counts))
	b.noteUncheckedFiles()
	return true
}

// begin revives earlier or, if that is nil or outdated, submits. It also gives the needs that no worker can meet.
func (b *Batch) begin(ctx context.Context, client messages.Client, earlier *resume.Earlier) (start, []string, error) {
	if earlier != nil && !earlier.Outdated {
		return b.revive(ctx, client, earlier)
	}
	if earlier != nil {
		if err := b.prepareUpdate(ctx, client, earlier); err != nil {
			return start{}, nil, err
		}
	}
	request, response, err := b.Submission.Submit(ctx, client)
	if err != nil && request != nil && ctx.Err() != nil {
		if id, stopping := takeBack(ctx, client, &messages.WorkflowRef{Key: request.Key}); stopping {
			return start{id: id}, nil, nil
		}
	}
	if err != nil {
		return start{}, nil, err
	}
	if response.Existing {
		b.Console.Say("the key %q is known, so this is workflow %d again", request.Key, response.Id)
	}
	b.Submission.SayStart(ctx, client, b.Console, response)
	return start{id: response.Id, request: request}, response.Warnings, nil
}

func (b *Batch) revive(ctx context.Context, client messages.Client, earlier *resume.Earlier) (start, []string, error) {
	status := earlier.Status
	b.Console.Say("resuming %s: %s of %s already succeeded", report.Title(status),
		humanize.Comma(status.Counts.GetSucceeded()), terminal.Count(status.Counts.Total(), "job"))
	b.noteUncheckedFiles()
	b.Console.Warn(earlier.Notes...)
	submission.SayStartIfAhead(b.Console, status)
	if earlier.Leased > 0 && !b.shared {
		b.Console.Say("%s cannot start again until the lease from before the crash and --kill-after have run out, by default after 26s",
			terminal.Count(earlier.Leased, "exclusive job"))
	}
	ref := &messages.WorkflowRef{Id: status.Id}
	_, err := messages.Call(ctx, client, feature.Retry(&messages.RetryJobsRequest{Workflow: ref, Change: &messages.Change{Needs: earlier.Needs}}))
	if err == nil && status.Paused {
		b.Console.Say("it was paused, and now goes on")
		_, err = messages.Call(ctx, client, &messages.PauseRequest{Workflow: ref, Undo: true})
	}
	var why *messages.WhyResponse
	if err == nil {
		why, err = messages.Call(ctx, client, &messages.WhyRequest{Workflow: ref})
	}
	from := start{id: status.Id, version: status.Version}
	if err != nil && ctx.Err() != nil {
		if _, stopping := takeBack(ctx, client, ref); stopping {
			return from, nil, nil
		}
	}
	return from, report.Impossible(why.GetWaits()), err
}

// takeBack cancels a workflow that an interrupted call may or may not have started. Its jobs can start before that call is
// answered. If some are still stopping, the run must attach to it, so that it ends as any interrupted run does.
func takeBack(ctx context.Context, client messages.Client, ref *messages.WorkflowRef) (id int64, stopping bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortPatience)
	defer cancel()
	response, err := messages.Call(ctx, client, &messages.CancelRequest{Workflow: ref, Reason: errInterrupted.Error()})
	if err != nil {
		return 0, false
	}
	return response.Status.Id, response.Status.EndedAt == nil
}
