package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

var (
	// history fails until its third attempt, and gives what each attempt knew of itself.
	history = cluster.Func("history", func(ctx context.Context, _ int) ([]cluster.AttemptInfo, error) {
		seen, _, err := cluster.Restore[[]cluster.AttemptInfo](ctx)
		seen = append(seen, cluster.Attempt(ctx))
		if err != nil || len(seen) == 3 {
			return seen, err
		}
		cluster.Log(ctx).Info("not yet", "tries", len(seen))
		return nil, errors.Join(errors.New("too soon"), cluster.Checkpoint(ctx, seen))
	})
	misbehave = cluster.Func("misbehave", func(ctx context.Context, how string) (int, error) {
		switch how {
		case "panic":
			panic("out of cheese")
		case "exit":
			runtime.Goexit()
		case "checkpoint":
			return 0, cluster.Checkpoint(ctx, func() {})
		}
		return 0, fmt.Errorf("wrapped: %w", cluster.Permanent(errors.New("hopeless")))
	})
	obedient = cluster.Func("obedient", func(ctx context.Context, _ int) (int, error) {
		notes.Store("started", true)
		<-ctx.Done()
		notes.Store("cause", context.Cause(ctx))
		return 1, nil
	})
	deaf = cluster.Func("deaf", func(ctx context.Context, _ int) (int, error) {
		notes.Store("started", true)
		for {
			if _, released := notes.Load("release"); released {
				return 1, nil
			}
			if ctx.Err() != nil {
				notes.Store("told", true)
			}
			_ = cluster.Sleep(context.WithoutCancel(ctx), 2*time.Millisecond)
		}
	})
)

func TestInsideAFunction(t *testing.T) {
	inEveryWorld(t, []cluster.Handler{history, misbehave, obedient, deaf, halve}, worldCases{
		"attempts share a key and a checkpoint and each has a log": func(w world) {
			future := started(w, history, 0, cluster.Retries(2))
			seen := resultOf(w, future)
			for i, info := range seen {
				require.Equal(w, cluster.AttemptInfo{Workflow: future.ID(), Step: "history", Index: 1, Number: i + 1, Key: seen[0].Key}, info)
			}
			require.NotEqual(w, seen[0].Key, resultOf(w, started(w, history, 0, cluster.Retries(2)))[0].Key)
			require.Contains(w, w.logOf(future.ID(), w.firstJob(future.ID()).Attempts[1]), "not yet: tries=2")
		},
		"a retry by hand goes on from the checkpoint": func(w world) {
			future := started(w, history, 0, cluster.Retries(1))
			_, err := future.Wait(w.ctx)
			require.ErrorContains(w, err, "history failed: too soon")
			require.NoError(w, future.Retry(w.ctx))
			require.Equal(w, 3, resultOf(w, future)[2].Number)
		},
		"a retry by hand can change the needs": func(w world) {
			future := started(w, halve, 8, cluster.CPUs(64))
			require.NoError(w, future.Cancel(w.ctx, "too large"))
			w.refused(future.Retry(w.ctx, cluster.Priority(1)), messages.Refusal_CODE_INVALID, "Retry takes only needs")
			require.NoError(w, future.Retry(w.ctx, cluster.CPUs(2)))
			require.Equal(w, 4, resultOf(w, future))
		},
		"a permanent error uses no retries": func(w world) {
			for how, words := range map[string]string{"permanent": "wrapped: hopeless", "checkpoint": "cannot be encoded"} {
				future := started(w, misbehave, how, cluster.Retries(5))
				require.ErrorContains(w, future.Run.Wait(w.ctx), words)
				require.Len(w, w.firstJob(future.ID()).Attempts, 1)
			}
		},
		"a panic fails the attempt with its stack": func(w world) {
			future := started(w, misbehave, "panic", cluster.Retries(1))
			_, err := future.Wait(w.ctx)
			require.ErrorContains(w, err, "panic: out of cheese")
			attempt := w.firstJob(future.ID()).Attempts[1]
			require.Contains(w, attempt.StderrTail, "attempt_test.go")
			require.Contains(w, w.logOf(future.ID(), attempt), "attempt_test.go")
			_, err = started(w, misbehave, "exit").Wait(w.ctx)
			require.ErrorContains(w, err, "Goexit")
		},
		"the context says that it was cancelled and why": func(w world) {
			future := started(w, obedient, 0)
			w.note("started")
			require.NoError(w, future.Cancel(w.ctx, "plans changed"))
			_, err := future.Wait(w.ctx)
			require.ErrorIs(w, err, cluster.ErrCancelled)
			require.ErrorIs(w, w.note("cause").(error), cluster.ErrCancelled)
			require.ErrorContains(w, w.note("cause").(error), "plans changed")
		},
		"the context says that it timed out": func(w world) {
			_, err := started(w, obedient, 0, cluster.Timeout(10*time.Millisecond)).Wait(w.ctx)
			require.ErrorContains(w, err, "timed out")
			require.ErrorIs(w, w.note("cause").(error), cluster.ErrTimedOut)
		},
		"a function that ignores its context keeps its slot": func(w world) {
			first := started(w, deaf, 0, cluster.CPUs(4))
			w.note("started")
			require.NoError(w, first.Cancel(w.ctx, "stop"))
			w.note("told")
			next := started(w, halve, 2)
			require.Equal(w, 2, resultOf(w, started(w, halve, 4, cluster.CPUs(0))))
			require.Equal(w, messages.State_STATE_WAITING, w.firstJob(next.ID()).State)
			notes.Store("release", true)
			require.Equal(w, 1, resultOf(w, next))
		},
	})
}

func TestTheContextSaysWhatBecameOfTheWorker(t *testing.T) {
	for cause, trouble := range map[error]func(*testkit.Worker){
		cluster.ErrHandedBack: (*testkit.Worker).Shutdown,
		cluster.ErrLost:       (*testkit.Worker).Partition,
	} {
		testkit.Explore(t, 3, func(sim *testkit.Sim) {
			notes.Clear()
			pool := sim.Cluster(testkit.Funcs(obedient))
			w := world{sim, pool, sim.Context()}
			future := started(w, obedient, 0)
			w.note("started")
			trouble(pool.Worker(0))
			sim.Advance(time.Minute)
			pool.Worker(0).Reconnect()
			require.ErrorIs(sim, w.note("cause").(error), cause)
			require.NoError(sim, future.Cancel(w.ctx, "enough"))
		})
	}
}

func TestOutsideAFunctionThereIsNoAttempt(t *testing.T) {
	require.Zero(t, cluster.Attempt(t.Context()))
	cluster.Log(t.Context()).Error("unheard")
	require.ErrorContains(t, cluster.Checkpoint(t.Context(), 1), "not that of a running function")
	require.NoError(t, cluster.Permanent(nil))
}
