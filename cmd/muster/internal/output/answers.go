package output

import (
	"context"
	"fmt"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file prints the answers of resident programs, which are their jobs' results and are not in the logs.

// WantsResults reports whether the jobs that the printer is given must have been read with their results.
func (p *Printer) WantsResults() bool { return len(p.residents) > 0 }

// HasAnswer reports whether a job is resident, and has a result that is not empty.
func (p *Printer) HasAnswer(job *messages.Job) bool {
	// An encoded value starts with one byte for its kind.
	return p.residents[job.Step] && job.State == messages.State_STATE_SUCCEEDED && len(job.Result) > 1
}

// answerOf gives nil unless the attempt is the one with which a resident job succeeded.
func (p *Printer) answerOf(job *messages.Job, attempt *messages.Attempt) []byte {
	if !p.HasAnswer(job) || attempt != LastAttempt(job) {
		return nil
	}
	return job.Result
}

func (p *Printer) hasNothing(job *messages.Job, attempt *messages.Attempt) bool {
	return silent(attempt) && p.answerOf(job, attempt) == nil
}

func (p *Printer) writeAnswer(l *log) error {
	if l.answer == nil {
		return nil
	}
	_, answer, err := wire.UnpackValue(l.answer)
	if err != nil {
		return fmt.Errorf("the answer to job %d of %s: %w", l.index, l.step, err)
	}
	return p.write(l, false, wire.AppendAnswer(nil, answer))
}

// lookUp reads one job with all that is needed to print it.
func (p *Printer) lookUp(ctx context.Context, step string, index int64) (*messages.Job, error) {
	if p.residents[step] {
		return pages.JobWithResult(ctx, p.Client, p.Workflow, step, index)
	}
	return pages.Job(ctx, p.Client, p.Workflow, step, index)
}
