package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	roundTrip = 150 * time.Millisecond
	manyJobs  = 10_000
)

// farCluster answers each call after a round trip of virtual time. Each of its jobs prints its index, and is reported
// in a change of its own.
type farCluster struct{}

func (farCluster) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
	time.Sleep(roundTrip)
	if read, ok := request.(*messages.ReadLogRequest); ok {
		return receive(&messages.ReadLogResponse{Data: fmt.Appendln(nil, read.Attempt), NextOffset: read.Size})
	}
	for index := int64(1); index <= manyJobs; index++ {
		attempt := &messages.Attempt{Id: uint64(index), LogBytes: int64(len(fmt.Sprintln(index)))}
		err := receive(&messages.WatchResponse{
			Status: &messages.WorkflowStatus{Id: 1, State: messages.State_STATE_SUCCEEDED, Counts: &messages.Counts{Succeeded: index}},
			Jobs:   []*messages.Job{{Step: "s", Index: index, State: messages.State_STATE_SUCCEEDED, Attempts: []*messages.Attempt{attempt}}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func TestARunPrintsTenThousandJobsInAFewRoundTrips(t *testing.T) {
	var want strings.Builder
	for index := range manyJobs {
		fmt.Fprintln(&want, index+1)
	}
	for _, inOrder := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			file, err := os.Create(filepath.Join(t.TempDir(), "out"))
			require.NoError(t, err)
			defer func() { require.NoError(t, file.Close()) }()
			b := &Batch{
				Submission: &submission.Submission{Workflow: &messages.Workflow{}}, Console: terminal.NewConsole(file, file), InOrder: inOrder,
				Accompany: func(messages.Client, int64) func(*messages.WorkflowStatus) { return func(*messages.WorkflowStatus) {} },
			}
			began := time.Now()
			require.NoError(t, b.attach(t.Context(), farCluster{}, start{id: 1}))
			require.LessOrEqual(t, int(time.Since(began)/roundTrip), 15)
			printed, err := os.ReadFile(file.Name())
			require.NoError(t, err)
			require.True(t, string(printed) == want.String(), "the output differs")
		})
	}
}
