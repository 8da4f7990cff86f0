package output

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// writers is a cluster whose jobs write when the test tells them to, and a sequence that prints their lines.
type writers struct {
	*testing.T
	sequence *Sequence
	screen   strings.Builder
	jobs     []*messages.Job
	logs     map[uint64]string
}

func newWriters(t *testing.T, inOrder bool, jobs int64) *writers {
	w := &writers{T: t, logs: map[uint64]string{}}
	w.sequence = &Sequence{Printer: &Printer{Client: w, Console: &terminal.Console{Stdout: &w.screen}}, InOrder: inOrder}
	for index := range jobs {
		w.jobs = append(w.jobs, &messages.Job{Step: "s", Index: index + 1, State: messages.State_STATE_RUNNING})
		w.attempt(index + 1)
	}
	return w
}

func (w *writers) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	if read, ok := request.(*messages.ReadLogRequest); ok {
		log := w.logs[read.Attempt]
		return receive(&messages.ReadLogResponse{Data: []byte(log[read.Offset:]), NextOffset: int64(len(log))})
	}
	var running []*messages.Job
	for _, job := range w.jobs {
		if job.State == messages.State_STATE_RUNNING {
			running = append(running, job)
		}
	}
	return receive(&messages.ListJobsResponse{Jobs: running})
}

func (w *writers) attempt(index int64) {
	job := w.jobs[index-1]
	id := uint64(index)*100 + uint64(len(job.Attempts))
	job.Attempts = append(job.Attempts, &messages.Attempt{Id: id, Outcome: messages.Outcome_OUTCOME_RUNNING})
}

func (w *writers) write(index int64, text string) { w.logs[LastAttempt(w.jobs[index-1]).Id] += text }

func (w *writers) endAttempt(index int64, outcome messages.Outcome) {
	attempt := LastAttempt(w.jobs[index-1])
	attempt.Outcome, attempt.LogBytes = outcome, int64(len(w.logs[attempt.Id]))
}

func (w *writers) succeed(index int64) {
	w.endAttempt(index, messages.Outcome_OUTCOME_SUCCEEDED)
	w.jobs[index-1].State = messages.State_STATE_SUCCEEDED
	require.NoError(w, w.sequence.Add(w.Context(), w.jobs[index-1]))
	require.NoError(w, w.sequence.Printer.Flush())
}

func (w *writers) shows(want string) {
	w.Helper()
	require.NoError(w, w.sequence.PrintRunning(w.Context()))
	require.Equal(w, want, w.screen.String())
}

func TestRunningJobsPrintWholeLinesAndEachByteOnce(t *testing.T) {
	w := newWriters(t, false, 2)
	long := strings.Repeat("x", 100<<10)
	w.write(1, "a1\n"+long)
	w.write(2, "b1\n")
	w.shows("a1\nb1\n")
	w.write(2, "b2\n")
	w.succeed(2)
	w.shows("a1\nb1\nb2\n")
	w.write(1, "a2\nend")
	w.shows("a1\nb1\nb2\n" + long + "a2\n")
	w.succeed(1)
	w.succeed(1)
	w.shows("a1\nb1\nb2\n" + long + "a2\nend")
}

func TestInOrderOnlyTheJobWhoseTurnItIsPrintsAsItRuns(t *testing.T) {
	w := newWriters(t, true, 4)
	w.jobs[0].State = messages.State_STATE_SUCCEEDED
	w.sequence.Skip(w.jobs[0])
	w.write(2, "b1\n")
	w.write(3, "c1\n")
	w.write(4, "d1\n")
	w.shows("b1\n")
	w.succeed(3)
	w.shows("b1\n")
	w.write(2, "b2\n")
	w.succeed(2)
	w.shows("b1\nb2\nc1\nd1\n")
}

func TestTheLinesOfARetryFollowThoseOfTheAttemptThatFailed(t *testing.T) {
	w := newWriters(t, false, 1)
	w.write(1, "first\n")
	w.shows("first\n")
	w.write(1, "fails\n")
	w.endAttempt(1, messages.Outcome_OUTCOME_FAILED)
	w.attempt(1)
	w.write(1, "second\n")
	w.succeed(1)
	w.shows("first\nfails\nsecond\n")
}
