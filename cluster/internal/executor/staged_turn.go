package executor

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// stagedTurn is the files of a staged job on a resident program.
type stagedTurn struct {
	*staging.Turn
	program *program
}

// Prepare first ends a process that must not get the job. The new one starts in an empty folder, since the old may have cached
// there what it made of its inputs, as Python does.
func (t stagedTurn) Prepare(ctx context.Context) (staging.Command, error) {
	p := t.program
	if outdated := p.sources.outdatedBy(t.Contents()); outdated || !p.home.IsUsable() {
		p.endProcess()
		if err := p.home.Clear(); err != nil {
			return staging.Command{}, err
		}
	}
	return t.Turn.Prepare(ctx)
}

// startStagedTurn hands a job to its program at once if the folder is as the job needs it.
func (e *Executor) startStagedTurn(c *command, report func(proto.Message)) stagedCommand {
	p := e.programFor(c.assignment)
	turn := e.stager.NewTurn(c.assignment, &p.home)
	s := stagedCommand{command: c, job: stagedTurn{turn, p}, openLargeAnswer: turn.OpenLargeAnswer}
	leave := func(result proto.Message) {
		// A process that has died may have been the ruin of its inputs, or they of it.
		if result.(*wire.Result).Outcome != messages.Outcome_OUTCOME_SUCCEEDED && !p.IsRunning() {
			p.home.Doubt()
		}
		report(result)
	}
	command, ready := turn.Ready()
	if !ready {
		e.prepareStaged(s, leave)
		return s
	}
	started := time.Now()
	e.launch(c, s.invocation(command), func(result *wire.Result) {
		if turn.HasLargeAnswer() {
			e.sendLargeAnswer(s, result, started)
		}
		leave(result)
	})
	return s
}

// sendLargeAnswer is the work on files of a job that has had none so far.
func (e *Executor) sendLargeAnswer(s stagedCommand, result *wire.Result, started time.Time) {
	ctx, cancel := context.WithCancel(e.life)
	defer cancel()
	s.mu.Lock()
	s.interrupt = cancel
	if s.verdict != nil {
		cancel()
	}
	s.mu.Unlock()
	s.finish(ctx, result, started)
	result.Error = result.Error[:min(len(result.Error), messages.MaxReason)]
	e.closeStaged(s)
}
