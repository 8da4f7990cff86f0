package cluster_test

import (
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func TestCallbacks(t *testing.T) {
	onCancel := func(w world, id int64, key string) (stop func()) {
		stop, err := cluster.OnCancel(w.ctx, w, id, func(c *messages.Cancelled) { notes.Store(key, c.Reason) })
		require.NoError(w, err)
		return stop
	}
	inEveryWorld(t, []cluster.Handler{halve}, worldCases{
		"early and late subscribers hear of a cancellation and one that stopped does not": func(w world) {
			future := started(w, identity[int]("absent"), 0)
			onCancel(w, future.ID(), "early")
			onCancel(w, future.ID(), "stopped")()
			require.NoError(w, future.Cancel(w.ctx, "why not"))
			require.Equal(w, "why not", w.note("early"))
			onCancel(w, future.ID(), "late")
			require.Equal(w, "why not", w.note("late"))
			_, heard := notes.Load("stopped")
			require.False(w, heard)
		},
		"an unknown workflow is an error": func(w world) {
			_, err := cluster.OnCancel(w.ctx, w, 999, func(*messages.Cancelled) {})
			w.refused(err, messages.Refusal_CODE_NOT_FOUND, "999")
		},
		"events tell of jobs and workers": func(w world) {
			stop, err := cluster.OnEvents(w.ctx, w, func(events *messages.EventsResponse) {
				for _, job := range events.Jobs {
					notes.Store(job.State.Word(), job.Step)
				}
				for _, worker := range events.Workers {
					notes.Store("worker", worker.Name)
				}
			})
			require.NoError(w, err)
			defer stop()
			started(w, halve, 2)
			require.Equal(w, []any{"halve", "halve"}, []any{w.note("running"), w.note("succeeded")})
			for _, undo := range []bool{false, true} {
				_, err = messages.Call(w.ctx, w, &messages.DrainRequest{Worker: "w1", Undo: undo})
				require.NoError(w, err)
			}
			require.Equal(w, "w1", w.note("worker"))
		},
	})
}

// inbox spawns an actor that passes on its messages of type T.
func inbox[T any](system *actor.ActorSystem) (*actor.PID, <-chan T) {
	received := make(chan T, 16)
	return system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if message, is := ctx.Message().(T); is {
			received <- message
		}
	})), received
}

func nextIn[T any](t *testing.T, received <-chan T) (message T) {
	t.Helper()
	select {
	case message = <-received:
	case <-testContext(t).Done():
		t.Fatal("no message came")
	}
	return message
}

func TestActorsSubscribe(t *testing.T) {
	n := openPrivate(t)
	w := world{t, n, testContext(t)}
	future := started(w, identity[int]("absent"), 0)
	pid, cancellations := inbox[*messages.Cancelled](n.ActorSystem())
	for range 2 {
		_, err := n.SubscribeCancellation(future.ID(), pid)
		require.NoError(t, err)
	}
	_, err := n.SubscribeCancellation(future.ID(), nil)
	require.ErrorContains(t, err, "nil")
	require.NoError(t, future.Cancel(w.ctx, "why not"))
	require.Equal(t, "why not", nextIn(t, cancellations).Reason)

	pid, events := inbox[*messages.JobEvent](n.ActorSystem())
	_, err = n.SubscribeEvents(pid)
	require.NoError(t, err)
	submit(t, n, shell("true"))
	require.Equal(t, messages.State_STATE_RUNNING, nextIn(t, events).State)
	require.Equal(t, messages.State_STATE_SUCCEEDED, nextIn(t, events).State)
	require.Empty(t, cancellations)
}
