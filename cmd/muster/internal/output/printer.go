// Package output prints what jobs wrote, byte for byte and in bounded memory.
package output

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const bufferSize = 64 << 10

// ErrWrite marks an error in writing to stdout or stderr, as opposed to reading a log.
var ErrWrite = errors.New("cannot write the output")

// Printer copies logs to the console. It reads them ahead and buffers them, until [Printer.Flush].
type Printer struct {
	Client   messages.Client
	Workflow int64
	Console  *terminal.Console
	Tags     Tags
	// Patience is how long to wait for output whose server is down. Once Hurry is closed, none is waited for.
	Patience time.Duration
	Hurry    <-chan struct{}

	window window
	waiter waiter
	// gangs holds the steps whose lines are tagged by rank, even with NoTags.
	gangs map[string]bool
	// residents holds the steps whose results are printed.
	residents map[string]bool
	// One buffer serves both streams, which keeps their order when they lead to the same place.
	buffer            *bufio.Writer
	toStderr          bool
	missing, warnings int
}

// Print prints all that an attempt has written, and its answer if it is a resident job's. A nil attempt wrote nothing.
func (p *Printer) Print(ctx context.Context, job *messages.Job, attempt *messages.Attempt) error {
	if p.hasNothing(job, attempt) {
		return nil
	}
	return p.printWhole(ctx, p.logOf(job, attempt))
}

// Flush writes all that was given to be printed.
func (p *Printer) Flush() error {
	for len(p.window.turns) > 0 {
		if err := p.printOldest(); err != nil {
			return err
		}
	}
	return p.flushBuffer()
}

func (p *Printer) flushBuffer() error {
	if p.buffer == nil {
		return nil
	}
	return writeError(p.buffer.Flush())
}

// Err reports whether any output could not be read. The console has been told of each at the time.
func (p *Printer) Err() error {
	if p.missing == 0 {
		return nil
	}
	return fmt.Errorf("the output of %s is missing or may be incomplete", terminal.Count(int64(p.missing), "job"))
}

func (p *Printer) logOf(job *messages.Job, attempt *messages.Attempt) *log {
	return &log{
		workflow: p.Workflow, step: job.Step, index: job.Index, attempt: attempt.GetId(),
		size: attempt.GetLogBytes(), unsized: Unsized(attempt), tag: p.tagOf(job), empty: silent(attempt), answer: p.answerOf(job, attempt),
		largeAnswer: p.endsInLargeAnswer(job, attempt),
	}
}

func (p *Printer) printWhole(ctx context.Context, l *log) error {
	return p.enqueue(ctx, l, func(read reader) error { return p.writeRest(ctx, l, read) })
}

func (p *Printer) writeRest(ctx context.Context, l *log, read reader) error {
	if !l.empty {
		err := read(func(stderr bool, data []byte) error { return p.write(l, stderr, data) })
		if err = p.noteLoss(l, err); err != nil {
			return err
		}
	}
	if err := p.endLines(l); err != nil {
		return err
	}
	return p.writeAnswer(ctx, l)
}

// noteLoss reports and counts a log that the cluster cannot give, so that it does not cost the user the output of
// every later job. Any other error comes back.
func (p *Printer) noteLoss(l *log, err error) error {
	if messages.CodeOf(err) != messages.Refusal_CODE_DATA_LOSS {
		return err
	}
	if !l.counted {
		l.counted = true
		p.missing++
	}
	return p.warn(l, err)
}

func (p *Printer) warn(l *log, loss error) error {
	if err := p.flushBuffer(); err != nil {
		return err
	}
	const mostWarnings = 10
	p.warnings++
	if p.warnings <= mostWarnings {
		p.Console.Say("job %d of %s: %v", l.index, terminal.Text(l.step), loss)
	}
	return nil
}

func (p *Printer) write(l *log, stderr bool, data []byte) error {
	if err := p.switchTo(stderr); err != nil {
		return err
	}
	if l.tag == "" {
		_, err := p.buffer.Write(data)
		return writeError(err)
	}
	midLine := &l.midLine[streamNumber(stderr)]
	for line := range bytes.Lines(data) {
		if !*midLine {
			// An error is ignored here, because the next write returns it again.
			_, _ = p.buffer.WriteString(l.tag)
		}
		if _, err := p.buffer.Write(line); err != nil {
			return writeError(err)
		}
		*midLine = line[len(line)-1] != '\n'
	}
	return nil
}

// endLines ends the tagged lines that a job left open, so that the next tag starts a line.
func (p *Printer) endLines(l *log) error {
	for stream, open := range l.midLine {
		if open {
			if err := p.write(l, stream == 1, []byte("\n")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Printer) switchTo(stderr bool) error {
	if p.buffer == nil {
		p.buffer = bufio.NewWriterSize(p.Console.Stdout, bufferSize)
	}
	if stderr == p.toStderr {
		return nil
	}
	if err := p.flushBuffer(); err != nil {
		return err
	}
	p.toStderr = stderr
	if stderr {
		p.buffer.Reset(p.Console.Stderr)
	} else {
		p.buffer.Reset(p.Console.Stdout)
	}
	return nil
}

func streamNumber(stderr bool) int {
	if stderr {
		return 1
	}
	return 0
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrWrite, err)
}
