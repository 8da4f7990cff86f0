package output

import (
	"context"
	"errors"
	"iter"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
)

// pageSize is the largest page that a server gives. It is used because each page costs a round trip.
const pageSize = 10_000

// Selection says whose output is wanted. Zero fields select everything, and each job's last attempt.
type Selection struct {
	Step    string
	Index   int64
	Attempt int32
	Failed  bool
}

func (s Selection) request(workflow int64, states ...messages.State) *messages.ListJobsRequest {
	if s.Failed {
		states = []messages.State{messages.State_STATE_FAILED}
	}
	return &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: workflow}, Step: s.Step, Index: s.Index, States: states, PageSize: pageSize}
}

func (p *Printer) jobs(ctx context.Context, selection Selection) iter.Seq2[*messages.Job, error] {
	request := selection.request(p.Workflow)
	request.WithResults = p.WantsResults()
	return pages.Jobs(ctx, p.Client, request)
}

// attemptOf gives nil if the job is not selected or has no such attempt.
func (s Selection) attemptOf(job *messages.Job) *messages.Attempt {
	if s.Step != "" && job.Step != s.Step || s.Index != 0 && job.Index != s.Index ||
		s.Failed && job.State != messages.State_STATE_FAILED {
		return nil
	}
	if s.Attempt == 0 {
		return LastAttempt(job)
	}
	for _, attempt := range job.Attempts {
		if attempt.Number == s.Attempt {
			return attempt
		}
	}
	return nil
}

// PrintAll prints the selected output as it stands, in order, and says how many attempts that was.
func (p *Printer) PrintAll(ctx context.Context, selection Selection) (attempts int64, err error) {
	for job, err := range p.jobs(ctx, selection) {
		if err != nil {
			return attempts, err
		}
		if attempt := selection.attemptOf(job); attempt != nil {
			attempts++
			if err := p.Print(ctx, job, attempt); err != nil {
				return attempts, err
			}
		}
	}
	return attempts, p.Flush()
}

// Follow prints the output of the jobs that have finished, in order, and then that of the others as it
// is written, until the workflow ends. version is one that the workflow had before the call.
func (p *Printer) Follow(ctx context.Context, selection Selection, version int64) error {
	f := &follower{printer: p, selection: selection, turn: NewTurn(), tails: newTails(p)}
	f.tails.eager = true
	for job, err := range p.jobs(ctx, selection) {
		if err == nil {
			err = f.finish(ctx, job)
		}
		if err != nil {
			return err
		}
	}
	if err := p.Flush(); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stopPolling := func() {}
	if !selection.Failed {
		stopPolling = StartPolling(ctx, stop, func() error { return f.poll(ctx) })
	}
	request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: p.Workflow}, WithJobs: true, WithResults: p.WantsResults(), AfterVersion: version}
	watch := func(ctx context.Context, receive func(*messages.WatchResponse) error) error {
		return cluster.Watch(ctx, p.Client, request, nil, receive)
	}
	err := InBatches(ctx, watch, func(changes []*messages.WatchResponse) error {
		defer f.turn.Take()()
		for _, change := range changes {
			for _, job := range change.Jobs {
				if err := f.finish(ctx, job); err != nil {
					return err
				}
			}
		}
		return p.Flush()
	})
	if err != nil {
		stop(err)
	}
	stopPolling()
	return context.Cause(ctx)
}

// follower joins two sources: a watch says which jobs have finished, and a poll reads those that run.
type follower struct {
	printer   *Printer
	selection Selection

	turn  Turn
	seen  Sequence
	tails *tails
	// warned says that the user has been told, if need be, of servers that were down at the start.
	warned bool
}

func (f *follower) finish(ctx context.Context, job *messages.Job) error {
	_, isNew := f.seen.note(job)
	if !job.State.Final() {
		return nil
	}
	attempt := f.selection.attemptOf(job)
	if t := f.tails.of(job); t != nil {
		isNew = t.attempt != attempt.GetId()
		if err := f.tails.close(ctx, t, job); err != nil {
			return err
		}
	}
	if !isNew || attempt == nil {
		return nil
	}
	return f.printer.Print(ctx, job, attempt)
}

func (f *follower) poll(ctx context.Context) error {
	defer f.turn.Take()()
	running, err := f.tails.poll(ctx, f.selection, f.selection.attemptOf)
	if err != nil || f.warned || len(running) == 0 {
		return err
	}
	f.warned = true
	return f.warnOfAbsentServers(ctx, running[0])
}

// warnOfAbsentServers explains why a running job may seem to have written less than it has. Whether a server that is down
// holds anything shows only when later output, or the attempt's size, does.
func (f *follower) warnOfAbsentServers(ctx context.Context, t *tail) error {
	request := t.request()
	request.AskAll = true
	err := messages.Stream(ctx, f.printer.Client, request, func(*messages.ReadLogResponse) error { return errGoesOn })
	switch {
	case errors.Is(err, errGoesOn):
		return nil
	case messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS:
		return f.printer.warn(t.log, err)
	}
	return err
}

// errGoesOn ends a look at a log that has more, which the next poll reads.
var errGoesOn = errors.New("the log goes on")
