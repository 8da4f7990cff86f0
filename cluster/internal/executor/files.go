package executor

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// tidyInterval is how often a worker that stays in a project sees whether its records are due to be tidied.
const tidyInterval = time.Hour

// startWithFiles looks at a command's files, and then either reuses it or runs it.
func (e *Executor) startWithFiles(c *command, report func(proto.Message)) {
	e.prepare(c, report, func(ctx context.Context, done func(*wire.Result)) { e.runWithFiles(ctx, c, done) })
}

// prepare calls run on another goroutine, since work on files takes time. Stopping the command ends run's context.
func (e *Executor) prepare(c *command, report func(proto.Message), run func(ctx context.Context, done func(*wire.Result))) {
	ctx, cancel := context.WithCancel(e.life)
	c.interrupt = cancel
	c.onFiles.start(time.Now())
	done := func(result *wire.Result) {
		cancel()
		result.Error = result.Error[:min(len(result.Error), messages.MaxReason)]
		report(result)
	}
	e.preparing.Add(1)
	e.goroutines.Go(func() {
		defer e.preparing.Done()
		run(ctx, done)
	})
}

func (e *Executor) runWithFiles(ctx context.Context, c *command, done func(*wire.Result)) {
	a := c.assignment
	var job *jobio.Job
	err := e.patience.allow(ctx, a, func() (err error) {
		job, err = e.keeper.Examine(ctx, a)
		return err
	})
	if err != nil || c.isOver(ctx) {
		done(c.failure(ctx, err, jobio.Failure))
		return
	}
	if result := job.ResultWithoutRunning(); result != nil {
		done(result)
		return
	}
	e.tidySoon(a.Files.Project)
	finish := func(result *wire.Result) {
		e.finishFiles(ctx, c, job, result)
		done(result)
	}
	if len(a.Program) > 0 {
		finish = e.programFor(a).takeFiles(job, finish)
	}
	args, err := job.Begin(ctx)
	if err != nil || !e.launch(c, invocation{args: args, dir: a.Cwd, env: a.Env, claims: job.Claims()}, finish) {
		finish(c.failure(ctx, err, jobio.Failure))
	}
}

func (e *Executor) finishFiles(ctx context.Context, c *command, job *jobio.Job, result *wire.Result) {
	c.mu.Lock()
	c.onFiles.start(time.Now())
	c.mu.Unlock()
	var unverified error
	if result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED {
		unverified = e.patience.allow(ctx, c.assignment, func() error { return job.Verify(ctx) })
	}
	// An order to stop may have come while the outputs were being read. It decides whether they are removed.
	if result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED && ctx.Err() != nil {
		stopped := c.failure(ctx, nil, jobio.Failure)
		result.Outcome, result.Error, result.Value = stopped.Outcome, stopped.Error, nil
	}
	job.Finish(context.WithoutCancel(ctx), result, unverified)
}

// isOver reports whether a command that has yet to start must not.
func (c *command) isOver(ctx context.Context) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ctx.Err() != nil || !c.lease.IsZero() && time.Now().After(c.lease)
}

// failure gives the result of a command that was stopped, or else met err, outside its process.
func (c *command) failure(ctx context.Context, err error, resultOf func(error) *wire.Result) *wire.Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.verdict != nil:
		return &wire.Result{Outcome: c.verdict.outcome, Error: c.verdict.reason}
	case ctx.Err() != nil:
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Error: "its worker shut down"}
	case err == nil:
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_LOST, Error: leaseEnded}
	}
	return resultOf(err)
}

func (e *Executor) tidySoon(project string) {
	now := time.Now()
	if last, known := e.tidied.Load(project); known && now.Sub(last.(time.Time)) < tidyInterval {
		return
	}
	e.tidied.Store(project, now)
	if records, err := provenance.Open(filesys.Local, nil, project); err == nil {
		e.preparing.Go(func() { records.Tidy(e.life) })
	}
}

// stopwatch adds up spans of time.
type stopwatch struct {
	total time.Duration
	// since is zero while it is stopped.
	since time.Time
}

func (s *stopwatch) start(now time.Time) {
	s.stop(now)
	s.since = now
}

func (s *stopwatch) stop(now time.Time) {
	s.total = s.read(now)
	s.since = time.Time{}
}

func (s *stopwatch) read(now time.Time) time.Duration {
	if s.since.IsZero() {
		return s.total
	}
	return s.total + now.Sub(s.since)
}

// takeFiles readies a program for a job on a shared disk, and gives the function to call in place of finish.
func (p *program) takeFiles(job *jobio.Job, finish func(*wire.Result)) func(*wire.Result) {
	if p.sources.outdatedBy(job.Contents()) {
		p.endProcess()
	}
	p.Claim(job.Claims())
	return func(result *wire.Result) {
		p.Claim(nil)
		finish(result)
	}
}
