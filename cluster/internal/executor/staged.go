package executor

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// stagedCommand is a command that runs in a folder of its own.
type stagedCommand struct {
	*command
	job *staging.Job
}

// Fetching says how far the command's inputs have come, and is nil once it has started.
func (s stagedCommand) Fetching() *messages.Progress {
	s.mu.Lock()
	started := s.process != nil
	s.mu.Unlock()
	if started {
		return nil
	}
	return s.job.Fetching()
}

// Progress says how far its outputs have come.
func (s stagedCommand) Progress() *messages.Progress { return s.job.Sending() }

func (e *Executor) startStaged(c *command, report func(proto.Message)) stagedCommand {
	s := stagedCommand{c, e.stager.NewJob(c.assignment)}
	cleanUpAndReport := func(result proto.Message) {
		if err := s.job.Close(); err != nil && e.config.Logger != nil {
			e.config.Logger.Warn("a job's folder could not be removed; will try again when the worker stops", "error", err)
		}
		report(result)
	}
	e.prepare(c, cleanUpAndReport, func(ctx context.Context, done func(*wire.Result)) { e.runStaged(ctx, s, done) })
	return s
}

func (e *Executor) runStaged(ctx context.Context, s stagedCommand, done func(*wire.Result)) {
	var verdict *wire.Result
	err := e.patience.allow(ctx, s.assignment, func() error { return s.job.Examine(ctx) })
	if err == nil {
		verdict, err = s.job.Open(ctx)
	}
	if err != nil || s.isOver(ctx) {
		done(s.failure(ctx, err, staging.Failure))
		return
	}
	if verdict != nil {
		done(verdict)
		return
	}
	command, err := s.job.Prepare(ctx)
	started := time.Now()
	finish := func(result *wire.Result) {
		s.finish(ctx, result, started)
		done(result)
	}
	if err != nil || s.isOver(ctx) || !e.launch(s.command, invocation{args: command.Args, dir: command.Dir, env: command.Env}, finish) {
		result := s.failure(ctx, err, staging.Failure)
		// The time for which it fetched is no running time.
		result.RunningNanos = 1
		done(result)
	}
}

func (s stagedCommand) finish(ctx context.Context, result *wire.Result, started time.Time) {
	ended := time.Now()
	s.mu.Lock()
	s.onFiles.start(ended)
	s.mu.Unlock()
	succeeded := result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED
	s.job.Finish(ctx, result, s.output.stderrTail())
	// An order to stop may have come while the outputs were being read or sent.
	if succeeded && ctx.Err() != nil {
		// The members of a gang that is done are stopped as successes.
		if stopped := s.failure(ctx, nil, staging.Failure); stopped.Outcome != messages.Outcome_OUTCOME_SUCCEEDED {
			staging.Overrule(result, stopped.Outcome, stopped.Error)
		}
	}
	result.RunningNanos = max(1, int64(ended.Sub(started)))
}

// CachedFiles gives the hashes of the large files in the cache, for placement.
func (e *Executor) CachedFiles() [][]byte {
	if e.stager == nil {
		return nil
	}
	return e.stager.CachedFiles()
}
