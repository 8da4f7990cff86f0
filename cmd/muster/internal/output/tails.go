package output

import (
	"bytes"
	"context"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
)

// longestLine is how much of an unfinished line is held back to keep other jobs' output out of it.
const longestLine = 1 << 20

// tail is the log of a running attempt.
type tail struct {
	*log
	// partial is each stream's unfinished line.
	partial [2][]byte
}

// tails prints the logs of running attempts, by whole lines.
type tails struct {
	printer *Printer
	// eager prints the unfinished line of a job that runs alone, though another job may start before it is finished.
	eager bool
	byJob map[jobKey]*tail
}

func newTails(printer *Printer) *tails { return &tails{printer: printer, byJob: map[jobKey]*tail{}} }

// of gives nil for a job that is not being followed. The receiver may be nil.
func (ts *tails) of(job *messages.Job) *tail {
	if ts == nil {
		return nil
	}
	return ts.byJob[jobKey{job.Step, job.Index}]
}

// poll prints what is new of the selection's running jobs, and gives their tails. attemptOf gives nil to leave a job out.
func (ts *tails) poll(ctx context.Context, selection Selection, attemptOf func(*messages.Job) *messages.Attempt) ([]*tail, error) {
	var running []*tail
	for job, err := range pages.Jobs(ctx, ts.printer.Client, selection.request(ts.printer.Workflow, messages.State_STATE_RUNNING)) {
		if err != nil {
			return nil, err
		}
		attempt := attemptOf(job)
		if attempt == nil {
			continue
		}
		if old := ts.of(job); old != nil && old.attempt != attempt.Id {
			if err := ts.close(ctx, old, job); err != nil {
				return nil, err
			}
		}
		if ts.of(job) == nil {
			t := &tail{log: ts.printer.logOf(job, attempt)}
			t.followed = true
			ts.byJob[jobKey{job.Step, job.Index}] = t
		}
		running = append(running, ts.of(job))
	}
	for _, t := range running {
		if err := ts.printer.enqueue(ctx, t.log, func(read reader) error { return ts.writeNew(t, read) }); err != nil {
			return nil, err
		}
	}
	return running, ts.printer.Flush()
}

// close prints the rest of an attempt that has ended.
func (ts *tails) close(ctx context.Context, t *tail, job *messages.Job) error {
	for _, attempt := range job.Attempts {
		if attempt.Id == t.attempt {
			t.size, t.unsized = attempt.LogBytes, Unsized(attempt)
			t.answer = ts.printer.answerOf(job, attempt)
			t.largeAnswer = ts.printer.endsInLargeAnswer(job, attempt)
		}
	}
	delete(ts.byJob, jobKey{t.step, t.index})
	t.followed = false
	return ts.printer.enqueue(ctx, t.log, func(read reader) error {
		if err := ts.writePartial(t); err != nil {
			return err
		}
		return ts.printer.writeRest(ctx, t.log, read)
	})
}

// writeNew writes what is new of a running attempt.
func (ts *tails) writeNew(t *tail, read reader) error {
	start := t.offset
	err := read(func(stderr bool, data []byte) error { return ts.writeLines(t, stderr, data) })
	t.chatty = t.offset-start > unsizedAhead
	err = ts.printer.noteLoss(t.log, err)
	if err != nil || !ts.eager || len(ts.byJob) > 1 {
		return err
	}
	return ts.writePartial(t)
}

// writeLines writes the whole lines of a running attempt, and keeps the rest.
func (ts *tails) writeLines(t *tail, stderr bool, data []byte) error {
	partial := &t.partial[streamNumber(stderr)]
	end := bytes.LastIndexByte(data, '\n') + 1
	if end == 0 && len(*partial)+len(data) <= longestLine {
		*partial = append(*partial, data...)
		return nil
	}
	if end == 0 {
		end = len(data)
	}
	lines := append(*partial, data[:end]...)
	*partial = bytes.Clone(data[end:])
	return ts.printer.write(t.log, stderr, lines)
}

func (ts *tails) writePartial(t *tail) error {
	for stream, data := range t.partial {
		if err := ts.printer.write(t.log, stream == 1, data); err != nil {
			return err
		}
		t.partial[stream] = nil
	}
	return nil
}
