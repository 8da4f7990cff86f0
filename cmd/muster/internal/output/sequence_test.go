package output

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// lostAttempt is one whose log the cluster cannot give.
const lostAttempt = 1 << 40

// numbers is a cluster in which each attempt printed its id, which is its job's index.
type numbers struct{}

func (numbers) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	switch request := request.(type) {
	case *messages.ListJobsRequest:
		return receive(&messages.ListJobsResponse{Jobs: []*messages.Job{job(request.Index, messages.State_STATE_SUCCEEDED)}})
	case *messages.ReadLogRequest:
		if request.Attempt == lostAttempt {
			return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "its server is down")
		}
		return receive(&messages.ReadLogResponse{Data: fmt.Appendln(nil, request.Attempt)})
	}
	return fmt.Errorf("unexpected %T", request)
}

func job(index int64, state messages.State) *messages.Job {
	return &messages.Job{Step: "s", Index: index, State: state, Attempts: []*messages.Attempt{{Id: uint64(index), LogBytes: 1}}}
}

// newSequence also gives a way to read both streams so far.
func newSequence(t *testing.T, inOrder bool) (*Sequence, func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	s := &Sequence{Printer: &Printer{Client: numbers{}, Console: terminal.NewConsole(file, file)}, InOrder: inOrder}
	return s, func() string {
		require.NoError(t, s.Printer.Flush())
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
}

func TestManyJobsBehindASlowOneAreNotAllHeld(t *testing.T) {
	const jobs = 200_000
	s, printed := newSequence(t, true)
	var want strings.Builder
	for index := int64(jobs); index > 1; index-- {
		require.NoError(t, s.Add(t.Context(), job(index, messages.State_STATE_SUCCEEDED)))
	}
	require.Empty(t, printed())
	require.Less(t, len(s.held), jobs/4)

	require.NoError(t, s.Add(t.Context(), job(1, messages.State_STATE_SUCCEEDED)))
	for index := range jobs {
		fmt.Fprintln(&want, index+1)
	}
	require.True(t, want.String() == printed())
	require.Zero(t, s.heldBytes)
}

func TestOrderPassesSkippedJobsAtOnceAndGapsAtTheEnd(t *testing.T) {
	s, printed := newSequence(t, true)
	s.Skip(job(1, messages.State_STATE_SUCCEEDED))
	for _, index := range []int64{5, 2, 4} {
		require.NoError(t, s.Add(t.Context(), job(index, messages.State_STATE_SUCCEEDED)))
	}
	require.Equal(t, "2\n", printed())
	require.NoError(t, s.Finish(t.Context()))
	require.Equal(t, "2\n4\n5\n", printed())
}

func TestAJobIsPrintedAgainOnlyIfARetryMadeItSucceed(t *testing.T) {
	for _, inOrder := range []bool{false, true} {
		s, printed := newSequence(t, inOrder)
		for _, state := range []messages.State{
			messages.State_STATE_FAILED, messages.State_STATE_FAILED, messages.State_STATE_RUNNING,
			messages.State_STATE_SUCCEEDED, messages.State_STATE_SUCCEEDED,
		} {
			require.NoError(t, s.Add(t.Context(), job(1, state)))
		}
		require.Equal(t, "1\n1\n", printed())
	}
}

func TestAJobThatSucceededIsPrintedAgainIfItRanAgain(t *testing.T) {
	for _, inOrder := range []bool{false, true} {
		s, printed := newSequence(t, inOrder)
		again := job(1, messages.State_STATE_SUCCEEDED)
		again.Attempts = append(again.Attempts, &messages.Attempt{Id: 7, LogBytes: 1})
		for _, seen := range []*messages.Job{job(1, messages.State_STATE_SUCCEEDED), again, again} {
			require.NoError(t, s.Add(t.Context(), seen))
		}
		require.Equal(t, "1\n7\n", printed())
	}
}

func TestAMissingLogIsReportedAndTheRestArePrinted(t *testing.T) {
	s, printed := newSequence(t, true)
	lost := job(1, messages.State_STATE_SUCCEEDED)
	lost.Attempts[0].Id = lostAttempt
	require.NoError(t, s.Add(t.Context(), lost))
	require.NoError(t, s.Add(t.Context(), job(2, messages.State_STATE_SUCCEEDED)))
	require.Equal(t, "muster: job 1 of s: its server is down\n2\n", printed())
	require.ErrorContains(t, s.Printer.Err(), "1 job is missing")
}
