package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/reuse"
	"github.com/muster/muster/cmd/muster/internal/sshpool"
	"github.com/muster/muster/cmd/muster/internal/stall"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

var errInterrupted = errors.New("interrupted")

// attachment is the state of a run while it follows its workflow.
type attachment struct {
	*Batch
	client messages.Client
	// id changes if a restored cluster has lost the workflow, and it is submitted again.
	id       atomic.Int64
	progress *terminal.Progress
	status   *messages.WorkflowStatus
	// turn is held by whichever goroutine prints.
	turn output.Turn
	// unwritable receives the error that ended the output, which is also kept in writeErr.
	unwritable chan error
	writeErr   error
	// unfit receives the refusal of a job that must run and cannot, which is kept in unfitErr once it has cancelled the workflow.
	unfit    chan error
	unfitErr error
	// delivery is nil unless the workflow is staged and has outputs.
	delivery *delivery
}

// attach prints output and progress until the workflow has ended and its jobs have stopped.
func (b *Batch) attach(ctx context.Context, client messages.Client, from start) error {
	a := &attachment{Batch: b, client: client, turn: output.NewTurn(), unwritable: make(chan error, 1), unfit: make(chan error, 1)}
	leave := b.Accompany(client, from.id)
	defer func() { leave(a.status) }()
	printer := &output.Printer{Client: client, Workflow: from.id, Console: b.Console, Patience: b.OutputWait, Hurry: ctx.Done()}
	if b.Tag && len(b.Submission.Workflow.Steps) > 1 {
		printer.Tags = output.StepAndItemTags
	} else if b.Tag {
		printer.Tags = output.ItemTags
	}
	if slices.ContainsFunc(b.Submission.Workflow.Steps, func(step *messages.Step) bool { return step.Gang != nil || step.Resident }) {
		// Ignore an interrupt here, so that it reaches the watch, which cancels the workflow.
		if err := printer.LearnSteps(context.WithoutCancel(ctx), true); err != nil {
			return err
		}
	}
	b.sequence.Printer, b.sequence.InOrder = printer, b.InOrder
	a.id.Store(from.id)
	a.delivery = b.startDelivery(ctx, client, from.id)
	defer a.delivery.abandon()

	err := a.watch(ctx, from)
	if err != nil && b.shared {
		return fmt.Errorf("%w\nWorkflow %d may still be running; to wait for it: %s", err, a.id.Load(), a.suggest("wait"))
	} else if err != nil {
		return err
	}
	undelivered := a.finishDelivery(ctx)
	err = a.conclude(ctx)
	if undelivered != nil && err != nil {
		b.Console.Say("%s", terminal.Lines(undelivered.Error()))
	}
	return cmp.Or(err, undelivered)
}

func (a *attachment) watch(interrupted context.Context, from start) error {
	ctx, stop := context.WithCancelCause(context.WithoutCancel(interrupted))
	// Cancelling has a goroutine of its own, because printing may be held up by a reader.
	var canceller sync.WaitGroup
	canceller.Go(func() {
		if err := a.cancelWhenAsked(ctx, interrupted.Done()); err != nil {
			stop(fmt.Errorf("cannot cancel the workflow: %w", err))
		}
	})
	if a.mayNotFit {
		canceller.Go(func() {
			if err := a.awaitUnfit(ctx, a.client, from.id); err != nil {
				a.unfit <- err
			}
		})
	}
	a.progress = terminal.StartProgress(a.Console)
	if a.delivery != nil {
		a.progress.Show(&a.delivery.Transfer)
	}
	defer canceller.Wait()
	defer stop(nil)
	defer a.progress.Stop()
	notice := stall.Start(ctx, a.client, a.Console, a.Where, from.id)
	defer notice.Stop()

	request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: from.id}, WithJobs: true, AfterVersion: from.version}
	request.WithResults = a.sequence.Printer.WantsResults()
	watch := func(ctx context.Context, receive func(*messages.WatchResponse) error) error {
		return cluster.Watch(ctx, a.client, request, from.request, func(change *messages.WatchResponse) error {
			// Update these without waiting for the printing, because an interrupt must cancel the workflow that is
			// running now.
			a.id.Store(change.Status.Id)
			a.progress.Update(change.Status.Counts)
			notice.Update(change.Status)
			return receive(change)
		})
	}
	stopPolling := a.printRunningJobs(ctx, stop)
	err := output.InBatches(ctx, watch, func(changes []*messages.WatchResponse) error {
		a.status = changes[len(changes)-1].Status
		return a.print(func() error { return a.printChanges(ctx, changes) })
	})
	if err != nil {
		stop(err)
	}
	stopPolling()
	if err == nil {
		return a.print(func() error { return a.sequence.Finish(ctx) })
	}
	return context.Cause(ctx)
}

// printRunningJobs serves --line-buffer until stop is called. An error goes to fail.
func (a *attachment) printRunningJobs(ctx context.Context, fail func(error)) (stop func()) {
	if !a.LineBuffer {
		return func() {}
	}
	return output.StartPolling(ctx, fail, func() error {
		return a.print(func() error { return a.sequence.PrintRunning(ctx) })
	})
}

func (a *attachment) printChanges(ctx context.Context, changes []*messages.WatchResponse) error {
	printer := a.sequence.Printer
	for _, change := range changes {
		if id := change.Status.Id; id != printer.Workflow {
			if err := printer.Flush(); err != nil {
				return err
			}
			a.Console.Say("the cluster has lost workflow %d, so it runs again as workflow %d", printer.Workflow, id)
			printer.Workflow = id
			a.sequence.Restart()
			a.reasons = report.Reasons{}
		}
		for _, job := range change.Jobs {
			a.reasons.Add(job)
			if err := a.sequence.Add(ctx, job); err != nil {
				return err
			}
		}
	}
	return printer.Flush()
}

// print calls write unless the output has failed. That failure cancels the workflow, and the watch goes
// on until the jobs have stopped.
func (a *attachment) print(write func() error) error {
	defer a.turn.Take()()
	if a.writeErr != nil {
		return nil
	}
	err := write()
	if !errors.Is(err, output.ErrWrite) {
		return err
	}
	a.writeErr = err
	a.unwritable <- err
	return nil
}

func (a *attachment) cancelWhenAsked(ctx context.Context, interrupted <-chan struct{}) error {
	reason := errInterrupted
	select {
	case <-ctx.Done():
		return nil
	case <-interrupted:
		a.Console.Say("stopping the jobs; interrupt again to exit at once")
	case reason = <-a.unwritable:
	case a.unfitErr = <-a.unfit:
		reason = errUnfit
	case <-a.hostsExhausted():
		reason = sshpool.ErrNoHosts
		a.unfitErr = exit.Unreachable.Wrap(reason)
	}
	_, err := messages.Call(ctx, a.client, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: a.id.Load()}, Reason: reason.Error()})
	return err
}

// conclude says how the workflow ended and how to go on, and gives the exit status.
func (a *attachment) conclude(interrupted context.Context) error {
	state := a.status.State
	switch {
	case a.writeErr != nil && !output.ReaderLeft(a.writeErr):
		return a.writeErr
	case a.writeErr != nil && a.status.Counts.GetFailed() == 0:
		// The reader closed the pipe, as in `| head`, so it has what it wanted and there is nothing to report.
	case state == messages.State_STATE_SUCCEEDED && a.status.Counts.Total() == 0:
		a.sumUpFiles(interrupted)
		a.Console.Say("%s", submission.NoItems)
	default:
		a.sumUpFiles(interrupted)
		report.Summary(context.WithoutCancel(interrupted), a.client, a.Console, a.status, a.Submission.HasOutputs())
		a.sayWhatWasKept()
		if a.shared {
			report.SuggestPath(context.WithoutCancel(interrupted), a.client, a.Console, a.status)
		}
		a.sayHowToGoOn()
	}
	switch {
	case interrupted.Err() != nil:
		return exit.Interrupted
	case a.unfitErr != nil:
		return a.unfitErr
	case state == messages.State_STATE_SUCCEEDED:
		return a.sequence.Printer.Err()
	}
	return exit.ForState(state)
}

// sumUpFiles says why jobs ran, and which outputs of earlier runs this one had no job for.
func (a *attachment) sumUpFiles(ctx context.Context) {
	workflow := a.Submission.Workflow
	for _, line := range a.reasons.Lines(len(workflow.Steps) > 1) {
		a.Console.Say("%s", terminal.Text(line))
	}
	if !a.Submission.HasOutputs() || a.status.State == messages.State_STATE_CANCELLED {
		return
	}
	strays, err := reuse.Strays(ctx, a.client, workflow, a.status)
	if err != nil && ctx.Err() == nil {
		a.Console.Say("cannot look for the outputs of removed jobs: %v", err)
	} else if len(strays) > 0 {
		a.Console.Say("%s", reuse.DescribeStrays(strays))
	}
}

func (a *attachment) sayHowToGoOn() {
	counts := a.status.Counts
	switch {
	case a.status.State == messages.State_STATE_SUCCEEDED, a.unfitErr != nil:
		return
	case !a.kept && counts.GetSucceeded() > 0:
		a.Console.Say("nothing was kept; with --dir DIR, a later --resume runs only the jobs that did not succeed")
		return
	case !a.kept:
		return
	}
	if counts.GetFailed() > 0 {
		a.Console.Say("to list the failed jobs: %s", a.suggest("jobs", "--failed"))
	}
	if a.shared {
		a.Console.Say("to run the jobs that did not succeed: %s", a.suggest("retry"))
	} else if a.Submission.HasOutputs() {
		a.Console.Say("to go on, repeat the command; it reuses the outputs that are up to date")
	} else {
		a.Console.Say("to run the jobs that did not succeed, repeat the command with --resume")
	}
}

func (a *attachment) suggest(command string, flags ...string) string {
	return a.Where.Suggest(append([]string{command, strconv.FormatInt(a.id.Load(), 10)}, flags...)...)
}
