package virtualtest

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/messages"
)

// poorPath is the worst link over which all work must complete.
var poorPath = virtual.Path{Rate: 100_000, Delay: 300 * time.Millisecond}

// timeFor is how long the poor path takes over that many bytes, with a quarter more and some round trips.
func timeFor(bytes int) time.Duration {
	return time.Duration(bytes/poorPath.Rate)*time.Second*5/4 + 10*time.Second
}

var (
	produce = cluster.Func("produce", func(_ context.Context, size int) ([]byte, error) { return noise(size), nil })
	total   = cluster.Func("total", func(_ context.Context, all [][]byte) (int, error) { return len(slices.Concat(all...)), nil })
)

// farWorker starts a server, and the worker "far" behind the poor path. It gives the server's own client.
func (w *World) farWorker(funcs ...cluster.Handler) (client cluster.Client, stop func()) {
	server := w.Cluster(1)[0]
	w.Net.Set("far", server.Host, poorPath)
	stop = w.Work("far", funcs...)
	w.Within(10*time.Second, "the worker joins", func() bool { return strings.Contains(w.Log(), "far: connected to the leader") })
	return server.Node, stop
}

// requireLinksHeld fails if a worker has had to dial again, or was taken for dead.
func (w *World) requireLinksHeld() {
	w.T.Helper()
	require.NotContains(w.T, w.Log(), "no link to a leader")
	require.NotContains(w.T, w.Log(), "it sent nothing")
}

func (w *World) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.Ctx, limit)
	w.T.Cleanup(cancel)
	return ctx
}

// attemptsOf gives the attempts of all the workflow's jobs.
func (w *World) attemptsOf(client cluster.Client, id int64) (attempts []*messages.Attempt) {
	w.T.Helper()
	list, err := messages.Call(w.Ctx, client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: id}})
	require.NoError(w.T, err)
	for _, job := range list.GetJobs() {
		attempts = append(attempts, job.GetAttempts()...)
	}
	return attempts
}

// callWithin runs one job, which must end in time and at its first attempt.
func callWithin[In, Out any](w *World, limit time.Duration, client cluster.Client, f *cluster.Function[In, Out], input In) Out {
	w.T.Helper()
	ctx := w.within(limit)
	future, err := f.Submit(ctx, client, input)
	require.NoError(w.T, err)
	output, err := future.Wait(ctx)
	require.NoError(w.T, err)
	require.Len(w.T, w.attemptsOf(client, future.ID()), 1)
	return output
}

func TestALargeGatherReachesAWorkerBehindASlowLink(t *testing.T) {
	Run(t, func(w *World) {
		client, _ := w.farWorker(total)
		w.Work("near", produce)
		flow, sizes := cluster.NewWorkflow("gather"), []int{2_666_000, 2_667_000, 2_667_001}
		sum := total.After(flow, produce.Over(flow, sizes))
		run, err := flow.Submit(w.Ctx, client)
		require.NoError(w.T, err)
		size, err := sum.Result(w.within(timeFor(8_000_000)), run)
		require.NoError(w.T, err)
		assert.Equal(w.T, 8_000_001, size)
		assert.Len(w.T, w.attemptsOf(client, run.ID()), len(sizes)+1)
		w.requireLinksHeld()
	})
}

func TestALargeCheckpointAndResultCrossASlowLinkOnce(t *testing.T) {
	const size = 3_000_000
	save := cluster.Func("save", func(ctx context.Context, size int) ([]byte, error) {
		return noise(size), cluster.Checkpoint(ctx, noise(size/2))
	})
	Run(t, func(w *World) {
		client, _ := w.farWorker(save)
		assert.Len(w.T, callWithin(w, timeFor(size*3/2), client, save, size), size)
		time.Sleep(time.Minute)
		assert.Less(w.T, w.Net.Carried("far", "s1"), int64(size*3/2*11/10))
		w.requireLinksHeld()
	})
}

func TestAChattyJobOnASlowLinkLosesNoOutputAndHoldsUpNoOtherJob(t *testing.T) {
	const lines, lineSize = 400, 10_000
	chatter := cluster.Func("chatter", func(ctx context.Context, lines int) (int, error) {
		for line := range slices.Chunk(noise(lines*lineSize*3/4), lineSize*3/4) {
			cluster.Log(ctx).Info(base64.StdEncoding.EncodeToString(line))
		}
		return lines, nil
	})
	Run(t, func(w *World) {
		client, _ := w.farWorker(chatter, measure)
		future, err := chatter.Submit(w.Ctx, client, lines)
		require.NoError(w.T, err)
		time.Sleep(5 * time.Second)
		callWithin(w, 6*time.Second, client, measure, noise(10))
		_, err = future.Wait(w.within(timeFor(lines * lineSize)))
		require.NoError(w.T, err)

		attempts := w.attemptsOf(client, future.ID())
		require.Len(w.T, attempts, 1)
		var log strings.Builder
		request := &messages.ReadLogRequest{Workflow: future.ID(), Attempt: attempts[0].GetId(), Size: attempts[0].GetLogBytes()}
		require.NoError(w.T, messages.Stream(w.Ctx, client, request, func(piece *messages.ReadLogResponse) error {
			log.Write(piece.GetData())
			return nil
		}))
		assert.Equal(w.T, lines, strings.Count(log.String(), "\n"))
		w.requireLinksHeld()
	})
}

func TestTheRoundsOfAGangCrossASlowLink(t *testing.T) {
	const size, mappers, rounds = 800_000, 2, 2
	grow := cluster.Iterate("grow", cluster.Iteration[int, int, []byte, []byte, int]{
		Load:   func(_ context.Context, part int) (int, error) { return part, nil },
		Map:    func(_ context.Context, part int, model []byte) ([]byte, error) { return noise(len(model) + part), nil },
		Reduce: func(a, _ []byte) []byte { return a },
		Update: func(_ context.Context, _, output []byte) ([]byte, *int, error) {
			if len(output) == size+rounds {
				return nil, new(len(output)), nil
			}
			return output, nil, nil
		},
		CheckpointEvery: time.Hour,
	})
	Run(t, func(w *World) {
		client, _ := w.farWorker(grow)
		future, err := grow.Submit(w.Ctx, client, noise(size), []int{1, 2})
		require.NoError(w.T, err)
		// The first model comes with the assignment. In each round the model and the outputs go up, and come down again.
		// A reminder that was held up behind them can have an output sent once more.
		const oneWay = rounds * (1 + mappers) * size
		result, err := future.Wait(w.within(timeFor(size + 3*oneWay)))
		require.NoError(w.T, err)
		assert.Equal(w.T, size+rounds, result)
		w.requireLinksHeld()
	})
}

func TestACancellationOvertakesALargeAssignment(t *testing.T) {
	var running atomic.Bool
	linger := cluster.Func("linger", func(ctx context.Context, _ int) (int, error) {
		running.Store(true)
		defer running.Store(false)
		return 0, cluster.Sleep(ctx, time.Hour)
	})
	Run(t, func(w *World) {
		client, _ := w.farWorker(linger, measure)
		lingering, err := linger.Submit(w.Ctx, client, 0)
		require.NoError(w.T, err)
		w.Within(5*time.Second, "the job starts", running.Load)
		_, err = measure.Submit(w.Ctx, client, noise(3_000_000))
		require.NoError(w.T, err)
		time.Sleep(5 * time.Second)
		_, err = messages.Call(w.Ctx, client, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: lingering.ID()}})
		require.NoError(w.T, err)
		w.Within(1500*time.Millisecond, "the job is stopped", func() bool { return !running.Load() })
	})
}

func TestAWorkerThatLeavesDeliversTheResultThatIsOnItsWay(t *testing.T) {
	Run(t, func(w *World) {
		client, stop := w.farWorker(produce)
		future, err := produce.Submit(w.Ctx, client, 2_000_000)
		require.NoError(w.T, err)
		time.Sleep(5 * time.Second)
		stop()
		result, err := future.Wait(w.within(time.Second))
		require.NoError(w.T, err)
		assert.Len(w.T, result, 2_000_000)
	})
}

func TestACutInTheMiddleOfATransferIsNoticedInTheUsualTime(t *testing.T) {
	Run(t, func(w *World) {
		client, _ := w.farWorker(measure)
		future, err := measure.Submit(w.Ctx, client, noise(3_000_000))
		require.NoError(w.T, err)
		time.Sleep(20 * time.Second)
		w.requireLinksHeld()
		w.Net.Set("far", "s1", virtual.Path{Cut: true})
		time.Sleep(6*time.Second + poorPath.Delay)
		assert.Contains(w.T, w.Log(), "the leader has stopped answering")
		time.Sleep(9 * time.Second)
		assert.Contains(w.T, w.Log(), "it sent nothing for 15s")

		w.Net.Set("far", "s1", poorPath)
		size, err := future.Wait(w.within(timeFor(3_000_000)))
		require.NoError(w.T, err)
		assert.Equal(w.T, 3_000_000, size)
	})
}
