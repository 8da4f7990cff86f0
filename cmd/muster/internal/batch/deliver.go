package batch

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/fetch"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// delivery writes a staged workflow's outputs while it runs. It has a watch of its own, so neither it nor the printing
// waits for the other.
type delivery struct {
	*fetch.Fetch
	workflow int64
	stop     context.CancelFunc
	// done is closed once err is set.
	done chan struct{}
	err  error
}

func (b *Batch) deliversOutputs() bool {
	return b.Submission.Workflow.Stage && b.Submission.HasOutputs()
}

// startDelivery gives nil if there is nothing to deliver. An interrupt ends it, and what it leaves can be fetched.
func (b *Batch) startDelivery(interrupted context.Context, client messages.Client, workflow int64) *delivery {
	if !b.deliversOutputs() {
		return nil
	}
	ctx, stop := context.WithCancel(interrupted)
	d := &delivery{Fetch: fetch.New(client, b.Submission.Workflow.Project), workflow: workflow, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(d.done)
		d.err = d.Follow(ctx, workflow)
	}()
	return d
}

// abandon returns once the delivery no longer uses its client.
func (d *delivery) abandon() {
	if d != nil {
		d.stop()
		<-d.done
	}
}

// finishDelivery returns once all the outputs of a workflow that has ended are written.
func (a *attachment) finishDelivery(interrupted context.Context) error {
	d := a.delivery
	if d == nil {
		return nil
	}
	progress := terminal.StartProgress(a.Console)
	progress.Show(&d.Transfer)
	<-d.done
	progress.Stop()
	d.SumUp(a.Console)
	if id := a.id.Load(); id != d.workflow {
		// The cluster has lost the workflow that was followed, and it was submitted again.
		return a.fetchNow(interrupted, a.client, id)
	}
	if interrupted.Err() != nil {
		a.Console.Say("to get the outputs that have not been written: %s", a.howToFetch(d.workflow))
		return nil
	}
	return a.adviseFetch(d.err, d.workflow)
}

func (b *Batch) fetchNow(ctx context.Context, client messages.Client, workflow int64) error {
	return b.adviseFetch(fetch.New(client, b.Submission.Workflow.Project).Now(ctx, b.Console, workflow, ""), workflow)
}

func (b *Batch) adviseFetch(err error, workflow int64) error {
	if err == nil {
		return nil
	}
	// The error is not wrapped, since a refusal in it would give the exit status of a mistake in the command line.
	return fmt.Errorf("%s\nTo get the outputs once that is put right: %s", err.Error(), b.howToFetch(workflow))
}

func (b *Batch) howToFetch(workflow int64) string {
	if !b.kept {
		return "repeat the command"
	}
	words := []string{"fetch", strconv.FormatInt(workflow, 10)}
	if here, _ := os.Getwd(); here != b.Submission.Workflow.Project {
		words = append(words, "--to", b.Submission.Workflow.Project)
	}
	return b.Where.Suggest(words...)
}

// catchUp fetches the outputs of a workflow that --resume finds to be done, since the run before may not have written them.
func (b *Batch) catchUp(ctx context.Context, client messages.Client, earlier *resume.Earlier) error {
	if earlier == nil || earlier.Status.State != messages.State_STATE_SUCCEEDED || !b.deliversOutputs() {
		return nil
	}
	return b.fetchNow(ctx, client, earlier.Status.Id)
}

// refuseStagedMismatch is for --resume with a staged workflow that differs from the earlier one. It cannot be updated.
func (b *Batch) refuseStagedMismatch(mismatch *resume.MismatchError) error {
	return exit.Usage.Errorf("%w\nRepeat %s as it was, or %s", mismatch, report.Title(mismatch.Status), b.howToStartAfresh())
}
