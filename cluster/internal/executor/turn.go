package executor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/cluster/internal/resident"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// longestProgramLinger bounds the wait for what a resident program leaves behind, since the next job is waiting too.
	longestProgramLinger = time.Second
	// quickAnswer is the time within which a success is reported at once, with no wait for the news of a shutdown.
	quickAnswer = 100 * time.Millisecond
)

// turn is a job on a resident program, and that job's [resident.Handler].
type turn struct {
	executor *Executor
	*command
	job     resident.Job
	started time.Time
	done    func(*wire.Result)

	// answer holds a result, or the reason for a failure. A large result goes to large instead.
	answer    answerBuffer
	large     io.WriteCloser
	openLarge func() (io.WriteCloser, error)
}

// answerBuffer drops what it has no capacity for.
type answerBuffer []byte

func (b *answerBuffer) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), cap(*b)-len(*b))]...)
	return len(data), nil
}

// answerTooLarge is the fault of an answer that has no place to go.
type answerTooLarge struct{ size int64 }

func (e answerTooLarge) Error() string {
	const format = "its answer of %d bytes is over the limit for a value, which is %d MiB, and %d MiB once compressed; write it to a file and answer with the name, or use --stage"
	return fmt.Sprintf(format, e.size, messages.MaxValue>>20, messages.MaxPackedValue>>20)
}

// handToProgram is called with the command's lock held. The invocation is used only if a process has to be started.
func (e *Executor) handToProgram(c *command, how invocation, done func(*wire.Result)) {
	a := c.assignment
	t := &turn{executor: e, command: c, started: time.Now(), done: done, openLarge: how.openLargeAnswer}
	t.job = resident.Job{
		Index: a.GetIndex(), Item: c.stdin, Timeout: time.Duration(a.GetTimeoutNanos()), Handler: t,
		Spec: process.Spec{
			Args: how.args, Dir: how.dir, Env: how.env, KillAfter: time.Duration(a.GetKillAfterNanos()),
			Linger: min(a.Linger(), longestProgramLinger), MemoryLimit: a.GetMemoryLimit(),
		},
	}
	c.output = output{log: e.config.OpenLog(a), fail: c.stop}
	c.onFiles.stop(t.started)
	c.process = &t.job
	e.programFor(a).Run(&t.job)
}

func (t *turn) Print(stderr bool, data []byte) { _, _ = stream{&t.output, stderr}.Write(data) }

func (t *turn) Note(text string) { t.output.note(text) }

func (t *turn) Answer(status int, size int64) (io.Writer, error) {
	switch {
	case status != 0:
		size = min(size, messages.MaxValue)
	case size > messages.MaxValue:
		err := t.spill(size)
		return t.large, err
	}
	t.answer = make(answerBuffer, 0, size)
	return &t.answer, nil
}

func (t *turn) spill(size int64) error {
	if t.openLarge == nil {
		return answerTooLarge{size}
	}
	large, err := t.openLarge()
	if err == nil {
		t.large = large
	}
	return err
}

func (t *turn) Done(outcome resident.Outcome) {
	var value []byte
	succeeded := outcome.Answered && outcome.Exit.Code == 0
	if succeeded {
		value, outcome.Fault = t.packAnswer()
	}
	if t.large != nil {
		outcome.Fault = cmp.Or(outcome.Fault, t.large.Close())
	}
	var result *wire.Result
	switch {
	case outcome.Fault != nil && !outcome.Exit.TimedOut:
		t.stop(verdictOfFault(outcome))
		result = t.result(outcome.Exit)
		// The program's exit status would only show how Muster ended it.
		result.ExitCode = nil
	case succeeded && time.Since(t.started) < quickAnswer:
		result = t.result(outcome.Exit)
	default:
		t.explain = func(v *verdict) { t.explainEnd(v, outcome) }
		result = t.executor.conclude(t.command, outcome.Exit, t.started)
	}
	if result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED {
		result.Value = value
	}
	if result.Outcome == messages.Outcome_OUTCOME_FAILED && outcome.Answered && !succeeded {
		result.Value = t.packFailure()
	}
	if !outcome.Answered && result.GetExitCode() == 0 {
		result.ExitCode = nil
	}
	if result.Outcome == messages.Outcome_OUTCOME_TIMED_OUT && outcome.Unread {
		result.Error += ", before the program had read its job from descriptor 3"
	}
	result.StartedProgram = outcome.Started && !result.Unstarted
	t.done(result)
}

// packAnswer gives nil for an answer that has gone to the place for large ones.
func (t *turn) packAnswer() ([]byte, error) {
	if t.large != nil {
		return nil, nil
	}
	value, err := wire.PackValue(wire.ValueBytes, t.answer, messages.MaxPackedValue)
	if err == nil {
		return value, nil
	}
	if err := t.spill(int64(len(t.answer))); err != nil {
		return nil, err
	}
	_, err = t.large.Write(t.answer)
	return nil, err
}

// packFailure keeps a failure's bytes if its error does not show them all, and they fit in a value.
func (t *turn) packFailure() []byte {
	if len(t.answer) <= messages.MaxReason && bytes.IndexByte(t.answer, 0) < 0 {
		return nil
	}
	value, _ := wire.PackValue(wire.ValueBytes, t.answer, messages.MaxPackedValue)
	return value
}

func verdictOfFault(outcome resident.Outcome) verdict {
	v := verdict{outcome: messages.Outcome_OUTCOME_FAILED, reason: outcome.Fault.Error()}
	_, v.permanent = errors.AsType[answerTooLarge](outcome.Fault)
	if outcome.Unread {
		v.obstacle = wire.Result_OBSTACLE_PROGRAM
	}
	return v
}

// explainEnd corrects the verdict that a plain command would have had for the same exit.
func (t *turn) explainEnd(v *verdict, outcome resident.Outcome) {
	if outcome.Answered {
		text, _, _ := bytes.Cut(t.answer, []byte{0})
		why := strings.ToValidUTF8(string(bytes.TrimSpace(text[:min(len(text), messages.MaxReason)])), "?")
		if outcome.Exit.Code != 0 && why != "" {
			v.reason = why
		}
		return
	}
	if outcome.Exit.Err != nil {
		return
	}
	how := cmp.Or(v.reason, "exit status 0")
	v.outcome = messages.Outcome_OUTCOME_FAILED
	v.reason = fmt.Sprintf("the program ended without answering on descriptor 4 (%s)", how)
	if outcome.Unread {
		v.reason = fmt.Sprintf("the program ended before reading a job (%s)", how)
		v.obstacle = wire.Result_OBSTACLE_PROGRAM
	}
	if outcome.Unread && outcome.Exit.Code == 0 {
		v.reason += "; a resident program reads its jobs from descriptor 3, not from stdin or its arguments"
	}
}
