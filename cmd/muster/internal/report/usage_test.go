package report

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// greedyServer says that five steps used far too much memory, unless it refuses.
type greedyServer struct {
	refusal error
	calls   int
}

func (s *greedyServer) Do(_ context.Context, _ proto.Message, receive func(proto.Message) error) error {
	s.calls++
	if s.refusal != nil {
		return s.refusal
	}
	step := &messages.StepUsage{Step: "fit", Needs: &messages.Needs{Memory: new(int64(1 << 30))}, MemoryBytes: &messages.Distribution{P95: 3 << 30, Max: 3 << 30}}
	return receive(&messages.GetUsageResponse{Steps: []*messages.StepUsage{step, step, step, step, step}})
}

func TestASummaryNamesAFewGreedyStepsAndSparesAShortRun(t *testing.T) {
	summary := func(server *greedyServer, took time.Duration) string {
		stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
		require.NoError(t, err)
		status := &messages.WorkflowStatus{
			State: messages.State_STATE_SUCCEEDED, SubmittedAt: timestamppb.New(time.Unix(1, 0)), EndedAt: timestamppb.New(time.Unix(1, 0).Add(took)),
		}
		Summary(t.Context(), server, terminal.NewConsole(stderr, stderr), status, false)
		require.NoError(t, stderr.Close())
		said, err := os.ReadFile(stderr.Name())
		require.NoError(t, err)
		return string(said)
	}
	const line = "muster: step fit used up to 3GiB of memory, and asked for 1GiB; next time: --memory 4G\n"
	assert.Equal(t, strings.Repeat(line, 3)+"muster: 2 other steps used far more than was asked for\n", summary(&greedyServer{}, time.Minute))
	assert.Empty(t, summary(&greedyServer{refusal: errors.New("too old")}, time.Minute))
	unasked := &greedyServer{}
	assert.Empty(t, summary(unasked, time.Second))
	assert.Zero(t, unasked.calls)
}
