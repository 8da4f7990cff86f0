package output

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// Stdout is the start of an attempt's standard output.
type Stdout struct {
	Data []byte
	// More says that it goes on beyond the bytes that were asked for.
	More bool
	// Loss, unless it is nil, says why a part of it may be missing.
	Loss error
}

// errEnough ends the reading of a log of which no more is wanted.
var errEnough = errors.New("enough has been read")

// lossMarks are parts of the lines that a server and a worker put on stderr in place of output that they did not keep.
var lossMarks = map[string]string{
	"\nmuster: the log is cut here, after ":                         "the log was cut at --max-log",
	" bytes of output were dropped while the worker was cut off]\n": "output was dropped while the worker was cut off",
}

// Collect is [Printer.Print] for a caller that wants at most so many bytes of an attempt's stdout for itself. It calls take in
// the log's turn, at the latest in [Printer.Flush]. A nil attempt wrote nothing, and has a turn all the same.
func (p *Printer) Collect(ctx context.Context, job *messages.Job, attempt *messages.Attempt, most int, take func(Stdout) error) error {
	if silent(attempt) {
		return p.enqueue(ctx, &log{empty: true, carried: proto.Size(job)}, func(reader) error { return take(Stdout{}) })
	}
	return p.collect(ctx, job, p.logOf(job, attempt), most, take)
}

// CollectKept is [Printer.Collect] for what a job printed in the workflow from which an update has kept it.
func (p *Printer) CollectKept(ctx context.Context, job *messages.Job, most int, take func(Stdout) error) error {
	kept := job.KeptLog
	if kept.Bytes == 0 {
		return p.Collect(ctx, job, nil, most, take)
	}
	return p.collect(ctx, job, &log{workflow: kept.Workflow, step: job.Step, index: job.Index, attempt: kept.Attempt, size: kept.Bytes}, most, take)
}

func (p *Printer) collect(ctx context.Context, job *messages.Job, l *log, most int, take func(Stdout) error) error {
	l.carried = proto.Size(job)
	return p.enqueue(ctx, l, func(read reader) error {
		var stdout Stdout
		err := read(func(stderr bool, data []byte) error { return stdout.add(stderr, data, most) })
		if messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS {
			stdout.Loss = err
		} else if messages.CodeOf(err) == messages.Refusal_CODE_FORGOTTEN && l.workflow != p.Workflow {
			stdout.Loss = fmt.Errorf("it ran in workflow %d, which has been forgotten", l.workflow)
		} else if err != nil && !errors.Is(err, errEnough) {
			return fmt.Errorf("job %d of %s: %w", job.Index, job.Step, err)
		}
		return take(stdout)
	})
}

func (s *Stdout) add(stderr bool, data []byte, most int) error {
	if stderr {
		for mark, meaning := range lossMarks {
			if bytes.Contains(data, []byte(mark)) {
				s.Loss = errors.New(meaning)
			}
		}
		return nil
	}
	room := most - len(s.Data)
	s.Data = append(s.Data, data[:min(len(data), room)]...)
	if len(data) > room {
		s.More = true
		return errEnough
	}
	return nil
}
