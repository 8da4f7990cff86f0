package batch

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// interruptedClient interrupts a submit or a retry before its answer. If the request arrives, its job has started by then.
type interruptedClient struct {
	sim       *testkit.Sim
	pool      *testkit.Pool
	arrives   bool
	interrupt context.CancelFunc
}

func (c interruptedClient) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	switch request.(type) {
	case *messages.SubmitRequest, *messages.RetryRequest:
	default:
		return c.pool.Do(ctx, request, receive)
	}
	if c.arrives {
		require.NoError(c.sim, c.pool.Do(ctx, request, func(proto.Message) error { return nil }))
		c.sim.Advance(time.Minute)
	}
	c.interrupt()
	return ctx.Err()
}

func TestARunThatIsInterruptedAsItBeginsStaysWithTheJobsThatItStarted(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	for _, c := range []struct{ resumes, arrives bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		testkit.Explore(t, 5, func(sim *testkit.Sim) {
			pool := sim.Cluster(testkit.Workers(1), testkit.JobsTake(time.Hour))
			workflow := &messages.Workflow{Steps: []*messages.Step{{Name: "long", Run: []string{"true"}}}}
			var earlier *resume.Earlier
			if c.resumes {
				earlier = &resume.Earlier{Status: cancelledRunOf(sim, pool, workflow)}
			}
			ctx, interrupt := context.WithCancel(sim.Context())
			defer interrupt()
			b := &Batch{Submission: &submission.Submission{Workflow: workflow}, Console: terminal.NewConsole(file, file)}

			from, _, err := b.begin(ctx, interruptedClient{sim, pool, c.arrives, interrupt}, earlier)
			if !c.arrives {
				require.ErrorIs(sim, err, context.Canceled, "%+v", c)
				return
			}
			require.NoError(sim, err, "%+v", c)
			require.Equal(sim, messages.State_STATE_CANCELLED, statusOf(sim, pool, from.id).State)
		})
	}
}

func cancelledRunOf(sim *testkit.Sim, pool *testkit.Pool, workflow *messages.Workflow) *messages.WorkflowStatus {
	submitted, err := cluster.Submit(sim.Context(), pool, &messages.SubmitRequest{Workflow: workflow})
	require.NoError(sim, err)
	_, err = messages.Call(sim.Context(), pool, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: submitted.Id}})
	require.NoError(sim, err)
	sim.Advance(time.Minute)
	return statusOf(sim, pool, submitted.Id)
}

func statusOf(sim *testkit.Sim, pool *testkit.Pool, id int64) *messages.WorkflowStatus {
	response, err := messages.Call(sim.Context(), pool, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}})
	require.NoError(sim, err)
	return response.Status
}
