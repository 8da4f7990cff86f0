package executor

import (
	"context"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// stagedCommand is a command that runs in a folder of its own, or in that of its resident program.
type stagedCommand struct {
	*command
	job stagedFiles
	// openLargeAnswer is set for a resident job.
	openLargeAnswer func() (io.WriteCloser, error)
}

// stagedFiles is a [staging.Job] or a [stagedTurn].
type stagedFiles interface {
	Examine(context.Context) error
	Open(context.Context) (*wire.Result, error)
	Prepare(context.Context) (staging.Command, error)
	Finish(ctx context.Context, result *wire.Result, stderrTail string)
	Close() error
	Fetching() *messages.Progress
	Sending() *messages.Progress
}

func (s stagedCommand) invocation(command staging.Command) invocation {
	return invocation{args: command.Args, dir: command.Dir, env: command.Env, openLargeAnswer: s.openLargeAnswer}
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
	if len(c.assignment.Program) > 0 {
		return e.startStagedTurn(c, report)
	}
	s := stagedCommand{command: c, job: e.stager.NewJob(c.assignment)}
	e.prepareStaged(s, report)
	return s
}

func (e *Executor) prepareStaged(s stagedCommand, report func(proto.Message)) {
	cleanUpAndReport := func(result proto.Message) {
		e.closeStaged(s)
		report(result)
	}
	e.prepare(s.command, cleanUpAndReport, func(ctx context.Context, done func(*wire.Result)) { e.runStaged(ctx, s, done) })
}

func (e *Executor) closeStaged(s stagedCommand) { e.warnOfFolder(s.job.Close()) }

func (e *Executor) warnOfFolder(err error) {
	if err != nil && e.config.Logger != nil {
		e.config.Logger.Warn("a job's folder could not be removed; will try again when the worker stops", "error", err)
	}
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
	if err != nil || s.isOver(ctx) || !e.launch(s.command, s.invocation(command), finish) {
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
