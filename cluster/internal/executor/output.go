package executor

import (
	"fmt"
	"unicode/utf8"

	"github.com/muster/muster/messages"
)

// output passes what a command writes to its log, and keeps what its result needs of it.
type output struct {
	log Log
	// fail stops the command.
	fail      func(verdict)
	logFailed bool
	// capture says that the standard output is the result.
	capture  bool
	captured []byte
	tail     []byte
	tailCut  bool
}

// stream is one of an output's two streams.
type stream struct {
	*output
	stderr bool
}

// Write never returns an error, so that the end of the standard error is still kept after writing to the log has
// failed.
func (s stream) Write(data []byte) (int, error) {
	if s.stderr {
		s.keepTail(data)
	} else if s.capture {
		s.keepValue(data)
	}
	if s.logFailed {
		return len(data), nil
	}
	if err := s.log.Write(s.stderr, data); err != nil {
		s.logFailed = true
		s.fail(verdict{outcome: messages.Outcome_OUTCOME_FAILED, reason: fmt.Sprintf("its output could not be stored: %v", err)})
	}
	return len(data), nil
}

// note adds a line of Muster's own to the log. It is not added to the tail, whose last line is used as the cause of a
// failure.
func (o *output) note(text string) {
	if o.logFailed {
		return
	}
	line := "muster: " + text + "\n"
	if len(o.tail) > 0 && o.tail[len(o.tail)-1] != '\n' {
		line = "\n" + line
	}
	// The result says the same, so a note that cannot be stored is no reason to fail the job.
	_ = o.log.Write(true, []byte(line))
}

func (o *output) keepTail(data []byte) {
	o.tailCut = o.tailCut || len(o.tail)+len(data) > messages.MaxStderrTail
	data = data[max(0, len(data)-messages.MaxStderrTail):]
	kept := o.tail[max(0, len(o.tail)+len(data)-messages.MaxStderrTail):]
	o.tail = append(append(o.tail[:0], kept...), data...)
}

// stderrTail returns the end of the standard error, without any partial character left at its start by the cut.
func (o *output) stderrTail() string {
	tail := o.tail
	for i := 1; o.tailCut && i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return string(tail)
}

func (o *output) keepValue(data []byte) {
	if len(o.captured)+len(data) <= messages.MaxValue {
		o.captured = append(o.captured, data...)
		return
	}
	o.capture, o.captured = false, nil
	o.fail(tooMuchOutput(fmt.Sprintf("it is over the limit of %d MiB for one value", messages.MaxValue>>20)))
}

func tooMuchOutput(limit string) verdict {
	reason := fmt.Sprintf("its standard output is read by another step, and %s; write it to a file and print the name", limit)
	return verdict{outcome: messages.Outcome_OUTCOME_FAILED, reason: reason, permanent: true}
}
