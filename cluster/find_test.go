package cluster_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

var (
	untilCancelled = cluster.Func("until-cancelled", func(ctx context.Context, _ int) (int, error) {
		return 0, cluster.Sleep(ctx, time.Hour)
	}, cluster.CPUs(0))
	refuse  = cluster.Func("refuse", func(context.Context, int) (int, error) { return 0, errors.New("not today") })
	toBytes = cluster.Func("to-bytes", func(_ context.Context, n int) ([]byte, error) { return []byte(strings.Repeat("x", n)), nil })
)

func TestWorkIsFoundAgain(t *testing.T) {
	const conflict = messages.Refusal_CODE_CONFLICT
	inEveryWorld(t, []cluster.Handler{Square, length, addUp, untilCancelled, refuse, toBytes}, worldCases{
		"a call by its key": func(w world) {
			first := started(w, Square, 7, cluster.Key("seven"))
			require.False(w, first.Existing())
			require.True(w, started(w, Square, 7, cluster.Key("seven")).Existing())
			found, err := Square.Find(w.ctx, w, "seven")
			require.NoError(w, err)
			require.Equal(w, first.ID(), found.ID())
			require.Equal(w, 49, resultOf(w, found))

			_, err = Square.Find(w.ctx, w, "eight")
			require.ErrorIs(w, err, cluster.ErrNotFound)
			_, err = length.Find(w.ctx, w, "seven")
			w.refused(err, conflict, "one call of square and not one call of length")
			_, err = Square.FindBatch(w.ctx, w, "seven")
			w.refused(err, conflict, "not a batch of square")
		},
		"a failed call": func(w world) {
			started(w, refuse, 1, cluster.Key("refused"))
			found, err := refuse.Find(w.ctx, w, "refused")
			require.NoError(w, err)
			_, err = found.Wait(w.ctx)
			require.ErrorContains(w, err, "refuse failed: not today")
		},
		"a batch by its key": func(w world) {
			_, err := Square.Map(w.ctx, w, []int{1, 2, 3}, cluster.Key("three"))
			require.NoError(w, err)
			found, err := Square.FindBatch(w.ctx, w, "three")
			require.NoError(w, err)
			squares, err := found.Wait(w.ctx)
			require.NoError(w, err)
			require.Equal(w, []int{1, 4, 9}, squares)
		},
		"a workflow by its id, and its steps by their names": func(w world) {
			build := func() (*cluster.Workflow, cluster.Step[int]) {
				flow := cluster.NewWorkflow("sum")
				return flow, addUp.After(flow, Square.Over(flow, []int{1, 2}))
			}
			flow, _ := build()
			run, err := cluster.Attach(w.ctx, w, w.submitted(flow).ID())
			require.NoError(w, err)
			_, total := build()
			require.Equal(w, 5, stepResult(w, total, run))
			_, err = length.Step(cluster.NewWorkflow(""), "", cluster.Name("add-up")).Result(w.ctx, run)
			require.ErrorContains(w, err, "one call of add-up and not one call of length")
			_, err = cluster.Attach(w.ctx, w, 1<<40)
			require.ErrorIs(w, err, cluster.ErrNotFound)
		},
		"a request that is repeated after a deploy": func(w world) {
			first := started(w, Square, 3, cluster.Key("deploy"))
			_, err := Square.Submit(w.ctx, w, 3, cluster.Key("deploy"), cluster.Retries(5))
			w.refused(err, conflict, "differs in retries (2, now 5). If this is the same work, add AcceptExisting()")
			again := started(w, Square, 3, cluster.Key("deploy"), cluster.Retries(5), cluster.AcceptExisting())
			require.Equal(w, first.ID(), again.ID())
			require.Contains(w, again.Warnings()[0], "retries (2, now 5)")
			require.Equal(w, 9, resultOf(w, again))

			_, err = length.Submit(w.ctx, w, "x", cluster.Key("deploy"), cluster.AcceptExisting())
			w.refused(err, conflict, "one call of square")
			_, err = Square.Submit(w.ctx, w, 3, cluster.AcceptExisting())
			w.refused(err, messages.Refusal_CODE_INVALID, "needs a Key")
		},
		"an accepted batch has the size of the stored one": func(w world) {
			_, err := Square.Map(w.ctx, w, []int{1, 2, 3}, cluster.Key("shrunk"))
			require.NoError(w, err)
			again, err := Square.Map(w.ctx, w, []int{1}, cluster.Key("shrunk"), cluster.AcceptExisting())
			require.NoError(w, err)
			squares, err := again.Wait(w.ctx)
			require.NoError(w, err)
			require.Equal(w, []int{1, 4, 9}, squares)
		},
		"a submit's warnings": func(w world) {
			future := started(w, Square, 1, cluster.GPUs(64))
			require.Len(w, future.Warnings(), 1)
			require.NoError(w, future.Cancel(w.ctx, "it cannot run"))
		},
		"a step's result comes before the workflow ends": func(w world) {
			flow := cluster.NewWorkflow("partly")
			squares, failing, slow := Square.Over(flow, []int{2, 3}), refuse.Step(flow, 1), untilCancelled.Step(flow, 1)
			run := w.submitted(flow)
			got, err := squares.Wait(w.ctx, run)
			require.NoError(w, err)
			require.Equal(w, []int{4, 9}, got)
			_, err = failing.Wait(w.ctx, run)
			require.ErrorContains(w, err, "step refuse failed: not today")
			require.NoError(w, run.Cancel(w.ctx, "enough"))
			_, err = slow.Wait(w.ctx, run)
			require.ErrorIs(w, err, cluster.ErrCancelled)
		},
		"results are decoded, or sent plain": func(w world) {
			future := started(w, toBytes, 5000)
			want := resultOf(w, future)
			encoded, err := messages.Call(w.ctx, w, &messages.ListJobsRequest{Workflow: ref(future.ID()), WithResults: true})
			require.NoError(w, err)
			require.Less(w, len(encoded.Jobs[0].Result), len(want))
			decoded, err := cluster.Decode[[]byte](encoded.Jobs[0].Result)
			require.NoError(w, err)
			require.Equal(w, want, decoded)
			plain, err := messages.Call(w.ctx, w, &messages.ListJobsRequest{Workflow: ref(future.ID()), PlainResults: true})
			require.NoError(w, err)
			require.Equal(w, want, plain.Jobs[0].Result)
			require.Equal(w, messages.ResultKind_RESULT_KIND_BYTES, plain.Jobs[0].ResultKind)
		},
	})
}
