package output

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/cluster/files"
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

// HasLargeAnswer reports whether a job's answer was over the limit for a value, and is in the file store.
func (p *Printer) HasLargeAnswer(job *messages.Job) bool {
	return p.residents[job.Step] && job.State == messages.State_STATE_SUCCEEDED && len(job.Result) == 0
}

func (p *Printer) endsInLargeAnswer(job *messages.Job, attempt *messages.Attempt) bool {
	return p.HasLargeAnswer(job) && attempt == LastAttempt(job)
}

// answerOf gives nil unless the attempt is the one with which a resident job succeeded.
func (p *Printer) answerOf(job *messages.Job, attempt *messages.Attempt) []byte {
	if !p.HasAnswer(job) || attempt != LastAttempt(job) {
		return nil
	}
	return job.Result
}

func (p *Printer) hasNothing(job *messages.Job, attempt *messages.Attempt) bool {
	return silent(attempt) && p.answerOf(job, attempt) == nil && !p.endsInLargeAnswer(job, attempt)
}

func (p *Printer) writeAnswer(ctx context.Context, l *log) error {
	if l.largeAnswer {
		return p.noteLoss(l, p.writeLargeAnswer(ctx, l))
	}
	if l.answer == nil {
		return nil
	}
	_, answer, err := wire.UnpackValue(l.answer)
	if err != nil {
		return fmt.Errorf("the answer to job %d of %s: %w", l.index, l.step, err)
	}
	return p.write(l, false, wire.AppendAnswer(nil, answer))
}

// writeLargeAnswer goes by way of a temporary file, so that no byte is printed before all have been checked.
func (p *Printer) writeLargeAnswer(ctx context.Context, l *log) error {
	stored, err := files.FindLargeAnswer(ctx, p.Client, l.workflow, l.step, l.index)
	if stored == nil {
		return err
	}
	folder, err := os.MkdirTemp("", "muster-answer-")
	if err != nil {
		return fmt.Errorf("cannot keep a large answer in a temporary file; set TMPDIR to a folder with room: %w", err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "answer")
	if err := files.Download(ctx, p.Client, stored, path); err != nil {
		return fmt.Errorf("the answer to job %d of %s cannot be fetched: %w", l.index, l.step, err)
	}
	answer, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	printed := &answerWriter{printer: p, log: l}
	if _, err := io.Copy(printed, answer); err != nil || printed.last == '\n' {
		return err
	}
	return p.write(l, false, []byte("\n"))
}

// answerWriter prints to stdout, and remembers the last byte.
type answerWriter struct {
	printer *Printer
	log     *log
	last    byte
}

func (w *answerWriter) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w.last = data[len(data)-1]
	}
	return len(data), w.printer.write(w.log, false, data)
}

// lookUp reads one job with all that is needed to print it.
func (p *Printer) lookUp(ctx context.Context, step string, index int64) (*messages.Job, error) {
	if p.residents[step] {
		return pages.JobWithResult(ctx, p.Client, p.Workflow, step, index)
	}
	return pages.Job(ctx, p.Client, p.Workflow, step, index)
}
