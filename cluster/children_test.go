package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func fibonacci() (fib *cluster.Function[int, int]) {
	fib = cluster.Func("fib", func(ctx context.Context, n int) (int, error) {
		if n < 2 {
			return n, nil
		}
		left, err := fib.Submit(ctx, cluster.ClientOf(ctx), n-1)
		if err != nil {
			return 0, err
		}
		right, err := resultOfChild(ctx, fib, n-2)
		if err != nil {
			return 0, err
		}
		sum, err := left.Wait(ctx)
		return sum + right, err
	})
	return fib
}

func resultOfChild[In, Out any](ctx context.Context, f *cluster.Function[In, Out], input In, options ...cluster.Option) (result Out, err error) {
	future, err := f.Submit(ctx, cluster.ClientOf(ctx), input, options...)
	if err != nil {
		return result, err
	}
	return future.Wait(ctx)
}

func TestRecursiveFibonacciFinishesOnOneCore(t *testing.T) {
	fib := fibonacci()
	t.Run("real", func(t *testing.T) {
		worker := smallWorker("")
		worker.CPUs, worker.Slots = 1, 1
		w := world{t, open(t, cluster.Config{Worker: worker, Funcs: []cluster.Handler{fib}}), testContext(t)}
		require.Equal(t, 610, resultOf(w, started(w, fib, 15)))
	})
	t.Run("simulated", func(t *testing.T) {
		// The simulation looks at every waiting function in each of its steps, so the full size takes seconds.
		n, want := 10, 55
		if os.Getenv("MUSTER_FAULTS") != "" {
			n, want = 15, 610
		}
		testkit.Explore(t, 1, func(sim *testkit.Sim) {
			w := world{sim, sim.Cluster(testkit.Like(testkit.Machine{CPUs: 1}), testkit.Funcs(fib)), sim.Context()}
			require.Equal(sim, want, resultOf(w, started(w, fib, n)))
		})
	})
}

// scripted runs the code that a case has left for it in notes.
var scripted = cluster.Func("scripted", func(ctx context.Context, name string) (string, error) {
	script, _ := notes.Load(name)
	return script.(func(world) (string, error))(world{panicky{}, cluster.ClientOf(ctx), ctx})
})

// panicky fails the job in which a requirement is not met.
type panicky struct{}

func (panicky) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (panicky) FailNow()                          {}

// script starts a job that runs the code. Its world is the job's own.
func (w world) script(name string, code func(job world) (string, error), options ...cluster.Option) *cluster.Future[string] {
	notes.Store(name, code)
	return started(w, scripted, name, options...)
}

func (w world) status(id int64) *messages.WorkflowStatus {
	response, err := messages.Call(w.ctx, w, &messages.GetWorkflowRequest{Workflow: ref(id)})
	require.NoError(w, err)
	return response.Status
}

func (w world) attempt() int { return cluster.Attempt(w.ctx).Number }

func forever(job world) (string, error) { return "", cluster.Sleep(job.ctx, 24*time.Hour) }

var (
	errAgain = errors.New("again")
	repeat   = identity[string]("repeat")
	// failOnce gives its attempt's number and key.
	failOnce = cluster.Func("failOnce", func(ctx context.Context, _ int) (string, error) {
		cluster.Log(ctx).Info("trying")
		if a := cluster.Attempt(ctx); a.Number > 1 {
			return fmt.Sprint(a.Number, " ", a.Key), nil
		}
		return "", errAgain
	})
	familyFuncs = []cluster.Handler{scripted, repeat, failOnce}
)

func TestChildren(t *testing.T) {
	inEveryWorld(t, familyFuncs, worldCases{
		"a later attempt finds them by key, or by input and occurrence": laterAttemptsFindChildren,
		"each attempt retries a failed one once":                        failedChildrenAreRetried,
		"a parent's end cancels all below it":                           cancellingReachesGrandchildren,
		"a job reaches only its own":                                    strangersAreOutOfReach,
		"a job submits only functions":                                  commandsAreRefused,
	})
}

func laterAttemptsFindChildren(w world) {
	var seen [][]int64
	large := []string{strings.Repeat("a", 900), "b"}
	for i := range 300 {
		large = append(large, fmt.Sprint(i, large[0]))
	}
	parent := w.script("parent", func(job world) (string, error) {
		// A job's world wraps its client, so these are submitted both ways.
		direct, changed := cluster.ClientOf(job.ctx), cluster.Retries(job.attempt())
		one, err := repeat.Submit(job.ctx, direct, "x", changed)
		require.NoError(job, err)
		two, keyed := started(job, repeat, "x", changed), started(job, repeat, "x", cluster.Key("k"))
		batch, err := repeat.Map(job.ctx, direct, large)
		require.NoError(job, err)
		results, err := batch.Wait(job.ctx)
		require.NoError(job, err)
		require.Equal(job, large, results)
		found, err := repeat.Find(job.ctx, direct, "k")
		require.NoError(job, err)
		require.Equal(job, keyed.ID(), found.ID())
		seen = append(seen, []int64{one.ID(), two.ID(), keyed.ID(), batch.ID()})
		if job.attempt() == 1 {
			return "", errAgain
		}
		return two.Wait(job.ctx)
	}, cluster.Retries(1))
	require.Equal(w, "x", resultOf(w, parent))
	id := parent.ID()
	require.Equal(w, [][]int64{{id + 1, id + 2, id + 3, id + 4}, {id + 1, id + 2, id + 3, id + 4}}, seen)
	require.Equal(w, id, w.status(id+1).Parent.Workflow)
	require.Equal(w, id+5, started(w, repeat, "x", cluster.Key("k")).ID(), "the child's key is not the cluster's")
}

func failedChildrenAreRetried(w world) {
	parent := w.script("parent", func(job world) (string, error) {
		child := started(job, failOnce, 0, cluster.Key("k"))
		_, _ = child.Wait(job.ctx)
		require.Contains(job, job.logOf(child.ID(), job.firstJob(child.ID()).Attempts[0]), "trying")
		return started(job, failOnce, 0, cluster.Key("k")).Wait(job.ctx)
	})
	_, err := parent.Wait(w.ctx)
	require.ErrorContains(w, err, "failOnce failed: again")

	child, err := cluster.Attach(w.ctx, w, parent.ID()+1)
	require.NoError(w, err)
	w.refused(child.Retry(w.ctx), messages.Refusal_CODE_CONFLICT, fmt.Sprint("which is not running; retry workflow ", parent.ID()))
	require.NoError(w, parent.Retry(w.ctx))
	require.Regexp(w, `^2 k@[0-9a-f]{32}/failOnce/1$`, resultOf(w, parent))
}

func cancellingReachesGrandchildren(w world) {
	parent := w.script("parent", func(job world) (string, error) {
		started(job, repeat, "later", cluster.Delay(time.Hour))
		return job.script("child", func(child world) (string, error) {
			grandchild := child.script("grandchild", forever)
			notes.Store("born", true)
			return grandchild.Wait(child.ctx)
		}).Wait(job.ctx)
	})
	w.note("born")
	why, err := messages.Call(w.ctx, w, &messages.WhyRequest{Workflow: ref(parent.ID())})
	require.NoError(w, err)
	require.Contains(w, why.String(), fmt.Sprintf("has 2 children that have not ended: workflows %d, %d", parent.ID()+1, parent.ID()+2))

	require.NoError(w, parent.Cancel(w.ctx, "enough"))
	for id := parent.ID() + 1; id <= parent.ID()+3; id++ {
		run, err := cluster.Attach(w.ctx, w, id)
		require.NoError(w, err)
		require.ErrorContains(w, run.Wait(w.ctx), `was cancelled: its parent, job 1 of step "scripted" in workflow`)
	}
}

func strangersAreOutOfReach(w world) {
	stranger := started(w, repeat, "secret", cluster.Key("theirs"))
	resultOf(w, stranger)
	parent := w.script("parent", func(job world) (string, error) {
		for _, id := range []int64{stranger.ID(), cluster.Attempt(job.ctx).Workflow, 1 << 40} {
			absent := fmt.Sprintf("there is no workflow %d among this job's descendants", id)
			for _, request := range []proto.Message{
				&messages.GetWorkflowRequest{Workflow: ref(id)}, &messages.ListJobsRequest{Workflow: ref(id)},
				&messages.WatchRequest{Workflow: ref(id)}, &messages.WhyRequest{Workflow: ref(id)}, &messages.ReadLogRequest{Workflow: id},
				&messages.CancelRequest{Workflow: ref(id)}, &messages.RetryRequest{Workflow: ref(id)},
			} {
				job.refused(job.Do(job.ctx, request, nil), messages.Refusal_CODE_NOT_FOUND, absent)
			}
			outcomes, err := messages.Call(job.ctx, job, &messages.WatchOutcomesRequest{Workflows: []int64{id}})
			require.NoError(job, err)
			job.refused(outcomes.Answers[0].Refusal, messages.Refusal_CODE_NOT_FOUND, absent)
			_, err = cluster.Submit(job.ctx, job, &messages.SubmitRequest{Workflow: &messages.Workflow{After: []int64{id}, Steps: []*messages.Step{{Function: "repeat"}}}})
			job.refused(err, messages.Refusal_CODE_INVALID, absent)
		}
		_, err := repeat.Find(job.ctx, job, "theirs")
		require.ErrorIs(job, err, cluster.ErrNotFound)
		job.refused(job.Do(job.ctx, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Name: "repeat"}}, nil), messages.Refusal_CODE_INVALID, "by its id")
		for _, request := range []proto.Message{
			&messages.ListWorkflowsRequest{}, &messages.ListWorkersRequest{}, &messages.EventsRequest{}, &messages.BackupRequest{},
			&messages.ForgetRequest{Id: stranger.ID()}, &messages.DrainRequest{Worker: "w1"}, &messages.PutScheduleRequest{},
		} {
			job.refused(job.Do(job.ctx, request, nil), messages.Refusal_CODE_DENIED, "a job cannot send")
		}
		notes.Store("client", job.Client)
		return started(job, repeat, "mine", cluster.Key("theirs")).Wait(job.ctx)
	})
	require.Equal(w, "mine", resultOf(w, parent))

	_, err := repeat.Submit(w.ctx, w.note("client").(cluster.Client), "too late")
	w.refused(err, messages.Refusal_CODE_DENIED, "no longer running")
	latest, err := messages.Call(w.ctx, w, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Name: "repeat"}})
	require.NoError(w, err)
	require.Equal(w, stranger.ID(), latest.Status.Id, "a child does not take over a name")
}

func commandsAreRefused(w world) {
	resultOf(w, w.script("parent", func(job world) (string, error) {
		flow := cluster.NewWorkflow("mixed")
		repeat.Step(flow, "x")
		flow.Command([]string{"echo", "no"})
		_, err := flow.Submit(job.ctx, job)
		job.refused(err, messages.Refusal_CODE_DENIED, "a job can submit only functions")
		return "", nil
	}))
}

func TestOutsideAFunctionThereIsNoCluster(t *testing.T) {
	_, err := repeat.Submit(t.Context(), cluster.ClientOf(t.Context()), "x")
	require.ErrorContains(t, err, "the context is not that of a running function")
}

func TestARecoveredJobHasItsClusterBeforeOpenReturns(t *testing.T) {
	notes.Clear()
	config := cluster.Config{Dir: t.TempDir(), Worker: smallWorker(""), Funcs: familyFuncs}
	first := open(t, config)
	w := world{t, first, testContext(t)}
	id := w.script("parent", func(job world) (string, error) {
		child := started(job, repeat, "x")
		result := resultOf(job, child)
		if job.attempt() == 1 {
			notes.Store("waiting", true)
			return forever(job)
		}
		return fmt.Sprint(result, child.ID()), nil
	}, cluster.Key("parent")).ID()
	w.note("waiting")
	require.NoError(t, first.Close())

	w.Client = open(t, config)
	parent, err := scripted.Find(w.ctx, w, "parent")
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint("x", id+1), resultOf(w, parent))
}

func TestAParentOnARemoteWorkerWaitsThroughAChangeOfLeader(t *testing.T) {
	notes.Clear()
	servers := openServers(t, 3)
	worker := smallWorker("w1")
	worker.CPUs, worker.Funcs = 1, familyFuncs
	servers[0].work(t, worker)
	w := world{t, servers[1], testContext(t)}
	parent := w.script("parent", func(job world) (string, error) {
		return job.script("child", func(child world) (string, error) {
			notes.Store("running", true)
			child.note("replaced")
			return started(child, repeat, "x").Wait(child.ctx)
		}).Wait(job.ctx)
	})
	w.note("running")
	require.NoError(t, servers[0].Close())
	notes.Store("replaced", true)
	require.Equal(t, "x", resultOf(w, parent))
	require.Len(t, w.firstJob(parent.ID()).Attempts, 1)
}
