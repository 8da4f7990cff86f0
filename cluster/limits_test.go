package cluster_test

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// blob describes a value: zeros, which compress to nothing, or noise.
type blob struct {
	Size  int
	Noise bool
}

func (b blob) bytes() []byte {
	data := make([]byte, b.Size)
	if b.Noise {
		_, _ = rand.Read(data)
	}
	return data
}

func TestValuesAtTheirLimitsCrossTheNetworkAndLargerOnesAreRefused(t *testing.T) {
	slowTest(t)
	measure := cluster.Func("measure", func(_ context.Context, data []byte) (int, error) { return len(data), nil })
	produce := cluster.Func("produce", func(_ context.Context, b blob) ([]byte, error) { return b.bytes(), nil })
	resume := cluster.Func("resume", func(ctx context.Context, b blob) (int, error) {
		if data, found, err := cluster.Restore[[]byte](ctx); found || err != nil {
			return len(data), err
		}
		if err := cluster.Checkpoint(ctx, b.bytes()); err != nil {
			return 0, err
		}
		return 0, assert.AnError
	}, cluster.Retries(1))
	server, worker := open(t, serverConfig()), smallWorker("w")
	worker.Funcs = []cluster.Handler{measure, produce, resume}
	server.work(t, worker)
	remote := server.connect(t)

	ways := map[string]func(context.Context, blob) (int, error){
		"an input": func(ctx context.Context, b blob) (int, error) {
			return await[int](ctx)(measure.Submit(ctx, remote, b.bytes()))
		},
		"a result": func(ctx context.Context, b blob) (int, error) {
			data, err := await[[]byte](ctx)(produce.Submit(ctx, remote, b))
			return len(data), err
		},
		"a checkpoint": func(ctx context.Context, b blob) (int, error) {
			return await[int](ctx)(resume.Submit(ctx, remote, b))
		},
	}
	for what, pass := range ways {
		for limit, fits := range map[string]blob{"4 MiB": {messages.MaxPackedValue - 1, true}, "64 MiB": {messages.MaxValue, false}} {
			for _, size := range []int{fits.Size + 1, 4 * fits.Size} {
				_, err := pass(testContext(t), blob{size, fits.Noise})
				assert.ErrorContains(t, err, "limit of "+limit, what)
			}
			size, err := pass(testContext(t), fits)
			require.NoError(t, err, what)
			assert.Equal(t, fits.Size, size, what)
		}
	}
}

func await[T any](ctx context.Context) func(*cluster.Future[T], error) (T, error) {
	return func(future *cluster.Future[T], err error) (result T, _ error) {
		if err != nil {
			return result, err
		}
		return future.Wait(ctx)
	}
}

func TestAListOfMoreElementsThanJobsFailsItsStep(t *testing.T) {
	slowTest(t)
	list := cluster.Func("list", func(_ context.Context, n int) ([]int8, error) { return make([]int8, n), nil })
	each := cluster.Func("each", func(_ context.Context, n int8) (int8, error) { return n, nil })
	server := open(t, cluster.Config{Funcs: []cluster.Handler{list, each}})
	w := cluster.NewWorkflow("long")
	each.Each(w, list.Step(w, 3*messages.MaxJobs))
	run, err := w.Submit(testContext(t), server)
	require.NoError(t, err)
	assert.ErrorContains(t, run.Wait(testContext(t)), "limit of 10000000")
}

func TestAGangWithTheLargestOutputsFinishesOnOneLink(t *testing.T) {
	slowTest(t)
	const mappers = 128
	output := blob{messages.MaxPackedValue - 1, true}.bytes()
	compare := cluster.Iterate("compare", cluster.Iteration[int, int, []byte, []byte, int]{
		Load:   func(context.Context, int) (int, error) { return 0, nil },
		Map:    func(_ context.Context, _ int, model []byte) ([]byte, error) { return model, nil },
		Reduce: func(a, _ []byte) []byte { return a },
		Update: func(_ context.Context, _, reduced []byte) ([]byte, *int, error) { return nil, new(len(reduced)), nil },
	}, cluster.CPUs(0))
	server, worker := open(t, serverConfig()), smallWorker("w")
	worker.Funcs = []cluster.Handler{compare}
	server.work(t, worker)
	ctx := testContext(t)
	size, err := await[int](ctx)(compare.Submit(ctx, server, output, make([]int, mappers)))
	require.NoError(t, err)
	assert.Equal(t, len(output), size)
}

func TestAWorkerRunsAsManyJobsAsItMayHaveSlots(t *testing.T) {
	slowTest(t)
	var running atomic.Int32
	all := make(chan struct{})
	meet := cluster.Func("meet", func(ctx context.Context, _ int) (int, error) {
		if running.Add(1) == messages.MaxSlots {
			// Heartbeats then list them all.
			time.AfterFunc(5*time.Second, func() { close(all) })
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		return 0, ctx.Err()
	}, cluster.CPUs(0))
	server, worker := open(t, serverConfig()), smallWorker("w")
	worker.Funcs, worker.Slots = []cluster.Handler{meet}, messages.MaxSlots
	server.work(t, worker)
	batch, err := meet.Map(testContext(t), server, make([]int, messages.MaxSlots))
	require.NoError(t, err)
	_, err = batch.Wait(testContext(t))
	require.NoError(t, err)
	assert.EqualValues(t, messages.MaxSlots, running.Load())
}

// No transport stands between a program and its own node to apply the limit, and the submits would not fit in a commit.
func TestSubmitsThatTogetherAreOverTheLimitOfARequestAreRefusedByANodeToo(t *testing.T) {
	t.Parallel()
	large := workflowOf(&messages.Step{Function: "f", Input: strings.Repeat("x", 1<<20)})
	request := &messages.SubmitManyRequest{Submits: slices.Repeat([]*messages.SubmitRequest{large}, 140)}
	_, err := messages.Call(testContext(t), openPrivate(t), request)
	requireRefusal(t, err, messages.Refusal_CODE_INVALID, "over the limit of 64 MiB")
}
