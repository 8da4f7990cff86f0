package output

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
)

const (
	pollEvery = 250 * time.Millisecond
	// longestRest is for after a poll that was long for another reason than its width, such as a pager or an election.
	longestRest = 5 * time.Second
	// longestLine is how much of an unfinished line is held back to keep other jobs' output out of it.
	longestLine = 16 << 10
	// pageSize is the most that a server gives, as each page costs a round trip.
	pageSize = 10_000
)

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
	for job, err := range pages.Jobs(ctx, p.Client, selection.request(p.Workflow)) {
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
	f := &follower{printer: p, selection: selection, turn: make(chan struct{}, 1), tails: map[jobKey]*tail{}}
	for job, err := range pages.Jobs(ctx, p.Client, selection.request(p.Workflow)) {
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
	ended := make(chan struct{})
	var poller sync.WaitGroup
	if !selection.Failed {
		poller.Go(func() {
			if err := f.pollUntil(ctx, ended); err != nil {
				stop(err)
			}
		})
	}
	request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: p.Workflow}, WithJobs: true, AfterVersion: version}
	watch := func(ctx context.Context, receive func(*messages.WatchResponse) error) error {
		return cluster.Watch(ctx, p.Client, request, nil, receive)
	}
	err := InBatches(ctx, watch, func(changes []*messages.WatchResponse) error {
		defer f.takeTurn()()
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
	close(ended)
	poller.Wait()
	return context.Cause(ctx)
}

// follower joins two sources: a watch says which jobs have finished, and a poll reads those that run.
type follower struct {
	printer   *Printer
	selection Selection

	// turn is held for a whole poll, so a job that the poll lists as running is not yet printed as finished. It is a
	// channel because virtual time stands still while a goroutine waits for a mutex.
	turn  chan struct{}
	seen  Sequence
	tails map[jobKey]*tail
	// warned says that the user has been told, if need be, of servers that were down at the start.
	warned bool
}

// tail is the log of a running attempt.
type tail struct {
	*log
	// partial is each stream's unfinished line.
	partial [2][]byte
}

func (f *follower) takeTurn() (release func()) {
	f.turn <- struct{}{}
	return func() { <-f.turn }
}

func (f *follower) finish(ctx context.Context, job *messages.Job) error {
	_, isNew := f.seen.note(job)
	if !job.State.Final() {
		return nil
	}
	attempt := f.selection.attemptOf(job)
	if t := f.tails[jobKey{job.Step, job.Index}]; t != nil {
		isNew = t.attempt != attempt.GetId()
		if err := f.closeTail(ctx, t, job); err != nil {
			return err
		}
	}
	if !isNew {
		return nil
	}
	return f.printer.Print(ctx, job, attempt)
}

// closeTail prints the rest of an attempt that has ended.
func (f *follower) closeTail(ctx context.Context, t *tail, job *messages.Job) error {
	for _, attempt := range job.Attempts {
		if attempt.Id == t.attempt {
			t.size, t.unsized = attempt.LogBytes, Unsized(attempt)
		}
	}
	delete(f.tails, jobKey{t.step, t.index})
	t.followed = false
	return f.printer.enqueue(ctx, t.log, func(read reader) error {
		if err := f.writePartial(t); err != nil {
			return err
		}
		return f.printer.writeRest(t.log, read)
	})
}

func (f *follower) pollUntil(ctx context.Context, ended <-chan struct{}) error {
	for {
		started := time.Now()
		if err := f.poll(ctx); err != nil {
			return err
		}
		// A wide workflow is polled less often, so that following it never takes much of the leader's time.
		select {
		case <-ended:
			return nil
		case <-time.After(min(max(pollEvery, 3*time.Since(started)), longestRest)):
		}
	}
}

func (f *follower) poll(ctx context.Context) error {
	defer f.takeTurn()()
	var running []*tail
	for job, err := range pages.Jobs(ctx, f.printer.Client, f.selection.request(f.printer.Workflow, messages.State_STATE_RUNNING)) {
		if err != nil {
			return err
		}
		attempt, key := f.selection.attemptOf(job), jobKey{job.Step, job.Index}
		if attempt == nil {
			continue
		}
		if old := f.tails[key]; old != nil && old.attempt != attempt.Id {
			if err := f.closeTail(ctx, old, job); err != nil {
				return err
			}
		}
		if f.tails[key] == nil {
			f.tails[key] = &tail{log: f.printer.logOf(job, attempt)}
			f.tails[key].followed = true
		}
		running = append(running, f.tails[key])
	}
	for _, t := range running {
		if err := f.printer.enqueue(ctx, t.log, func(read reader) error { return f.writeTail(t, read) }); err != nil {
			return err
		}
	}
	if err := f.printer.Flush(); err != nil || f.warned || len(running) == 0 {
		return err
	}
	f.warned = true
	return f.warnOfAbsentServers(ctx, running[0])
}

// writeTail writes what is new of a running attempt.
func (f *follower) writeTail(t *tail, read reader) error {
	start := t.offset
	err := read(func(stderr bool, data []byte) error { return f.writeLines(t, stderr, data) })
	t.chatty = t.offset-start > unsizedAhead
	if err = f.printer.noteLoss(t.log, err); err != nil || len(f.tails) > 1 {
		return err
	}
	return f.writePartial(t)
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

// writeLines writes the whole lines of a running attempt, and keeps the rest.
func (f *follower) writeLines(t *tail, stderr bool, data []byte) error {
	partial := &t.partial[streamNumber(stderr)]
	data = append(*partial, data...)
	end := bytes.LastIndexByte(data, '\n') + 1
	if len(data)-end > longestLine {
		end = len(data)
	}
	*partial = bytes.Clone(data[end:])
	return f.printer.write(t.log, stderr, data[:end])
}

func (f *follower) writePartial(t *tail) error {
	for stream, data := range t.partial {
		if err := f.printer.write(t.log, stream == 1, data); err != nil {
			return err
		}
		t.partial[stream] = nil
	}
	return nil
}
