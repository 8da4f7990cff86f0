package cluster_test

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// world is where a case runs: on an embedded node, on a remote cluster or in a simulation.
type world struct {
	require.TestingT
	cluster.Client
	ctx context.Context
}

type worldCases map[string]func(w world)

// inEveryWorld runs the same cases in each world, on one worker with four cores.
func inEveryWorld(t *testing.T, funcs []cluster.Handler, cases worldCases) {
	if runtime.GOOS == "windows" {
		t.Skip("the tests' commands need a Unix shell")
	}
	worker := smallWorker("w1")
	worker.Funcs = funcs
	runAll := func(t *testing.T, client cluster.Client) {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				notes.Clear()
				run(world{t, client, testContext(t)})
			})
		}
	}
	t.Run("embedded", func(t *testing.T) { runAll(t, open(t, cluster.Config{Worker: worker})) })
	t.Run("remote", func(t *testing.T) {
		server := open(t, serverConfig())
		server.work(t, worker)
		client := server.connect(t)
		eventually(t, "the worker joins", func() bool { return len(call(t, client, &messages.ListWorkersRequest{}).Workers) == 1 })
		runAll(t, client)
	})
	for name, run := range cases {
		t.Run("simulated/"+name, func(t *testing.T) {
			testkit.Explore(t, 1, func(sim *testkit.Sim) {
				notes.Clear()
				run(world{sim, sim.Cluster(testkit.Like(testkit.Machine{CPUs: 4}), testkit.Funcs(funcs...), testkit.Commands(echoOrCat)), sim.Context()})
			})
		})
	}
}

func echoOrCat(c testkit.Command) testkit.Exit {
	if c.Args[0] == "echo" {
		return testkit.Exit{Stdout: strings.Join(c.Args[1:], " ") + "\n"}
	}
	return testkit.Exit{Stdout: string(c.Stdin)}
}

// notes is how a function tells the case that is running what it has seen.
var notes sync.Map

// until polls, in the world's own time.
func (w world) until(what string, condition func() bool) {
	for !condition() {
		require.NoError(w, cluster.Sleep(w.ctx, 2*time.Millisecond), "waiting until %s", what)
	}
}

func (w world) note(key string) (value any) {
	w.until("a function notes "+key, func() (found bool) {
		value, found = notes.Load(key)
		return found
	})
	return value
}

func (w world) firstJob(id int64) *messages.Job {
	page, err := messages.Call(w.ctx, w, &messages.ListJobsRequest{Workflow: ref(id)})
	require.NoError(w, err)
	return page.Jobs[0]
}

func (w world) logOf(id int64, attempt *messages.Attempt) (text string) {
	request := &messages.ReadLogRequest{Workflow: id, Attempt: attempt.Id, Size: attempt.LogBytes}
	require.NoError(w, messages.Stream(w.ctx, w, request, func(r *messages.ReadLogResponse) error {
		text += string(r.Data)
		return nil
	}))
	return text
}

func (w world) refused(err error, code messages.Refusal_Code, words string) {
	require.ErrorContains(w, err, words)
	require.Equal(w, code, messages.CodeOf(err), "%v", err)
}

func started[In, Out any](w world, f *cluster.Function[In, Out], input In, options ...cluster.Option) *cluster.Future[Out] {
	future, err := f.Submit(w.ctx, w, input, options...)
	require.NoError(w, err)
	return future
}

func resultOf[T any](w world, future *cluster.Future[T]) T {
	result, err := future.Wait(w.ctx)
	require.NoError(w, err)
	return result
}

func stepResult[T any](w world, step cluster.Step[T], run *cluster.Run) T {
	result, err := step.Result(w.ctx, run)
	require.NoError(w, err)
	return result
}

func identity[T any](name string) *cluster.Function[T, T] {
	return cluster.Func(name, func(_ context.Context, value T) (T, error) { return value, nil })
}
