package cluster_test

import (
	"context"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

var (
	halve = cluster.Func("halve", func(_ context.Context, n int) (int, error) {
		if n%2 != 0 {
			return 0, errors.New("it is odd")
		}
		return n / 2, nil
	})
	noise = cluster.Func("noise", func(_ context.Context, size int) ([]byte, error) { return noiseOf(size), nil })
	root  = cluster.Func("root", func(_ context.Context, x float64) (float64, error) { return math.Sqrt(x), nil })

	sameText, sameBytes = identity[string]("text"), identity[[]byte]("bytes")
	sameBig, sameProto  = identity[big.Int]("big"), identity[*structpb.Value]("proto")
	sameProtos          = identity[[][]*structpb.Value]("protos")
)

func noiseOf(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestTypedCalls(t *testing.T) {
	const invalid = messages.Refusal_CODE_INVALID
	inEveryWorld(t, []cluster.Handler{halve, noise, root, sameText, sameBytes, sameBig, sameProto, sameProtos}, worldCases{
		"a future can be waited for again": func(w world) {
			future := started(w, halve, 14)
			require.Equal(w, []int{7, 7}, []int{resultOf(w, future), resultOf(w, future)})
		},
		"a batch keeps the order of its inputs": func(w world) {
			for _, size := range []int{0, 1, 300} {
				inputs, want := make([]int, size), make([]int, size)
				for i := range inputs {
					inputs[i], want[i] = 2*i, i
				}
				batch, err := halve.Map(w.ctx, w, inputs)
				require.NoError(w, err)
				got, err := batch.Wait(w.ctx)
				require.NoError(w, err)
				require.Equal(w, want, got)
			}
		},
		"a batch that fails keeps its successes": func(w world) {
			batch, err := halve.Map(w.ctx, w, []int{2, 3, 4})
			require.NoError(w, err)
			got, err := batch.Wait(w.ctx)
			require.ErrorAs(w, err, new(*cluster.Failure))
			require.ErrorContains(w, err, "it is odd")
			require.NotErrorIs(w, err, cluster.ErrCancelled)
			require.Equal(w, []int{1, 0, 2}, got)
			failed := map[int]bool{}
			require.Error(w, batch.Each(w.ctx, func(i, _ int, err error) error {
				failed[i] = err != nil
				return nil
			}))
			require.Equal(w, map[int]bool{0: false, 1: true, 2: false}, failed)
		},
		"values come back as they went": func(w world) {
			for _, text := range []string{"", "\xff\x00", `"<é>"`, strings.Repeat("compressed ", 500_000)} {
				require.True(w, text == resultOf(w, started(w, sameText, text)))
			}
			require.Equal(w, []byte{4, 0}, resultOf(w, started(w, sameBytes, []byte{4, 0})))
			require.Equal(w, *big.NewInt(1 << 62), resultOf(w, started(w, sameBig, *big.NewInt(1 << 62))))
			nan := structpb.NewNumberValue(math.NaN())
			require.True(w, proto.Equal(nan, resultOf(w, started(w, sameProto, nan))))
			require.True(w, proto.Equal(nan, resultOf(w, started(w, sameProtos, [][]*structpb.Value{{}, {nan}}))[1][0]))
		},
		"a known key gives the first workflow": func(w world) {
			first := started(w, halve, 8, cluster.Key("once"))
			again := started(w, halve, 8, cluster.Key("once"))
			require.Equal(w, first.ID(), again.ID())
			require.Equal(w, 4, resultOf(w, again))
			_, err := halve.Submit(w.ctx, w, 10, cluster.Key("once"))
			w.refused(err, messages.Refusal_CODE_CONFLICT, `"once"`)
		},
		"a known key covers inputs that are uploaded": func(w world) {
			inputs := [][]byte{noiseOf(200 << 10), noiseOf(201 << 10)}
			for range 2 {
				batch, err := sameBytes.Map(w.ctx, w, inputs, cluster.Key("large"))
				require.NoError(w, err)
				got, err := batch.Wait(w.ctx)
				require.NoError(w, err)
				require.Equal(w, inputs, got)
			}
			inputs[1][0]++
			_, err := sameBytes.Map(w.ctx, w, inputs, cluster.Key("large"))
			w.refused(err, messages.Refusal_CODE_CONFLICT, `"large"`)
		},
		"a bad input is refused": func(w world) {
			_, err := root.Submit(w.ctx, w, math.NaN())
			w.refused(err, invalid, "the input of root: a float64 cannot be encoded")
			_, err = identity[chan int]("chan").Map(w.ctx, w, []chan int{nil})
			w.refused(err, invalid, "input 0 of chan: a chan int cannot be encoded")
			_, err = sameBytes.Submit(w.ctx, w, noiseOf(messages.MaxPackedValue+1))
			w.refused(err, invalid, "limit of 4 MiB")
			_, err = sameBytes.Submit(w.ctx, w, make([]byte, messages.MaxValue+1))
			w.refused(err, invalid, "limit of 64 MiB")
		},
		"a bad result or a wrong type fails without retries": func(w world) {
			for words, run := range map[string]*cluster.Run{
				"cannot be encoded": started(w, root, -1, cluster.Retries(3)).Run,
				"limit of 4 MiB":    started(w, noise, messages.MaxPackedValue+1, cluster.Retries(3)).Run,
				"is not a int":      started(w, identity[string]("halve"), "two", cluster.Retries(3)).Run,
			} {
				require.ErrorContains(w, run.Wait(w.ctx), words)
				require.Len(w, w.firstJob(run.ID()).Attempts, 1)
			}
		},
		"a bad option is refused": func(w world) {
			for words, option := range map[string]cluster.Option{
				"retries": cluster.Retries(-1), "cpus": cluster.CPUs(math.NaN()), "exclusive": cluster.Exclusive(),
				"Items is an option of a command": cluster.Items("a"), "Gang is an option of a command": cluster.Gang(2),
				"Env is an option of a command": cluster.Env("A", "b"), "Master takes only": cluster.Master(cluster.Retries(1)),
			} {
				_, err := halve.Submit(w.ctx, w, 2, option)
				w.refused(err, invalid, words)
			}
		},
		"a function that no worker has waits and why says so": func(w world) {
			future := started(w, identity[int]("absent"), 1)
			why, err := messages.Call(w.ctx, w, &messages.WhyRequest{Workflow: ref(future.ID())})
			require.NoError(w, err)
			require.Contains(w, why.Waits[0].Reason, `function "absent"`)
			require.NoError(w, future.Cancel(w.ctx, "no use"))
			_, err = future.Wait(w.ctx)
			require.ErrorIs(w, err, cluster.ErrCancelled)
			require.ErrorContains(w, err, "no use")
		},
	})
}

func TestBadFuncsAreRefused(t *testing.T) {
	server := open(t, serverConfig())
	for words, funcs := range map[string][]cluster.Handler{
		`two functions or detectors are named "halve"`: {halve, identity[string]("halve")},
		"has no name": {identity[int]("")},
		"is nil":      {nil},
	} {
		_, err := cluster.Open(testContext(t), cluster.Config{Funcs: funcs})
		requireRefusal(t, err, messages.Refusal_CODE_INVALID, words)
		err = cluster.Work(testContext(t), cluster.WorkerConfig{Token: server.token(t, "worker"), Funcs: funcs})
		requireRefusal(t, err, messages.Refusal_CODE_INVALID, words)
	}
}

func TestASimulatedSubmitOfManyInputsDrawsNoRandomKey(t *testing.T) {
	echo, keys := identity[string]("echo"), map[string]bool{}
	for range 2 {
		require.NoError(t, testkit.Run(1, func(sim *testkit.Sim) {
			batch, err := echo.Map(sim.Context(), sim.Cluster(), slices.Repeat([]string{strings.Repeat("x", 500)}, 1000))
			require.NoError(sim, err)
			status, err := batch.Status(sim.Context())
			require.NoError(sim, err)
			keys[status.Key] = true
		}))
	}
	require.Len(t, keys, 1)
}
