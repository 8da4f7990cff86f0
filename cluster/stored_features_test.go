package cluster_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// This file has the workflows that the stored folders hold from format 2 on, which use every feature between them.

const storedDecade = messages.MaxRetryDelayDays * 24 * time.Hour

var (
	storedSnooze  = cluster.Func("snooze", func(context.Context, int) (int, error) { return 0, cluster.Snooze(storedDecade) })
	storedFailure = cluster.Func("fail", func(context.Context, int) (int, error) { return 0, errors.New("not yet") })
)

// parent gives what its child gives, which is more if it finds the stored child than if it submits another.
func (f storedFuncs) parent() *cluster.Function[int, int] {
	return cluster.Func("parent", func(ctx context.Context, n int) (int, error) {
		child, err := f.resume.Submit(ctx, cluster.ClientOf(ctx), n, cluster.Name("child"))
		if err != nil {
			return 0, err
		}
		return child.Wait(ctx)
	})
}

func endWorkflowsWithFeatures(t *testing.T, server node, funcs storedFuncs) {
	ctx, project := testContext(t), t.TempDir()
	succeed := func(w *cluster.Workflow, options ...cluster.Option) *messages.WorkflowStatus {
		run := must(w.Submit(ctx, server, options...))
		require.NoError(t, run.Wait(ctx))
		return wait(t, server, run.ID())
	}
	require.NoError(t, must(funcs.square.Map(ctx, server, make([]int, 20), cluster.Name("runs"), cluster.CPUs(0))).Run.Wait(ctx))

	w := cluster.NewWorkflow("commands")
	said := w.Bash(`echo "$MUSTER_SLOT $BOTH" {}`, cluster.Items("a", "b", "c"), cluster.ItemsPerJob(2),
		cluster.ExpandedEnv("BOTH", "$MUSTER_STEP:$MUSTER_INDEX"), cluster.Linger(time.Second))
	w.Command([]string{"cat"}, cluster.StdinAny(said))
	w.Shell("echo $LOCAL_RANK", cluster.Name("torch"), cluster.Gang(2), cluster.Torchrun())
	succeed(w, cluster.Keep(0), cluster.Weight(2))

	w = cluster.NewWorkflow("ladder")
	w.Shell(`[ "$MUSTER_ATTEMPT" = 2 ] || dd if=/dev/zero bs=40M count=1 | sleep 600`, cluster.MemoryLadder(16<<20, 256<<20))
	succeed(w)

	w = cluster.NewWorkflow("resident")
	w.Shell(`while read -r id _ <&3 && read -r item <&3; do echo "$item"; echo "$id 0" >&4; done`, cluster.Resident(), cluster.Items("a", "b"))
	succeed(w)

	require.NoError(t, os.WriteFile(filepath.Join(project, "names"), []byte("Max\nAda\n"), 0o644))
	for reused, name := range []string{"outputs", "outputs-reused"} {
		w = cluster.NewWorkflow(name)
		w.Shell("cp names copy", cluster.Dir(project), cluster.Inputs("names"), cluster.Outputs("copy"))
		require.EqualValues(t, reused, succeed(w).Reused)
	}
	for reused, name := range []string{"staged", "staged-reused"} {
		w = cluster.NewWorkflow(name)
		w.Shell("sort names > sorted", cluster.Dir(project), cluster.Outputs("sorted"))
		require.EqualValues(t, reused, succeed(w, cluster.Stage()).Reused)
	}

	var earlier int64
	for i, name := range []string{"updated", "update"} {
		request := workflowOf(&messages.Step{Name: "first", Shell: "echo kept"}, &messages.Step{Name: "second", Shell: "echo " + name})
		request.Workflow.Name = name
		request.Workflow.Updates = earlier
		earlier = call(t, server, request).Id
		require.EqualValues(t, i, wait(t, server, earlier).Reused)
	}
}

// storedLiveWithFeatures is like storedLive.
type storedLiveWithFeatures struct {
	pipeline         *cluster.Run
	first, followers cluster.Step[[]int]
	parent           *cluster.Future[int]
	limited, steered *cluster.Batch[int]
}

func (f storedFuncs) submitLiveWithFeatures(t *testing.T, to cluster.Client) (live storedLiveWithFeatures) {
	ctx := testContext(t)
	w := cluster.NewWorkflow("pipeline")
	live.first = f.resume.Over(w, []int{3, 2})
	live.followers = f.square.Follow(w, live.first)
	live.pipeline = must(w.Submit(ctx, to, cluster.Key("pipeline"), cluster.Meta("trace", "17")))
	live.parent = must(f.parent().Submit(ctx, to, 2, cluster.Key("parent")))
	live.limited = must(f.resume.Map(ctx, to, []int{2, 4}, cluster.Name("limited"), cluster.Key("limited"),
		cluster.Limit("database", 1), cluster.Rate("api", 100, time.Hour)))
	live.steered = must(f.square.Map(ctx, to, []int{1, 2, 3, 4, 5}, cluster.Name("steered"), cluster.Key("steered"), cluster.CPUs(64)))
	return live
}

// startWorkflowsWithFeatures returns when nothing moves any more.
func startWorkflowsWithFeatures(t *testing.T, server node, funcs storedFuncs, holding *atomic.Int32) {
	ctx, heldBefore := testContext(t), holding.Load()
	live := funcs.submitLiveWithFeatures(t, server)
	require.NoError(t, live.steered.Pause(ctx))
	require.NoError(t, live.steered.Set(ctx, cluster.CPUs(0.5)))
	must(live.steered.CancelJobs(ctx, cluster.JobRange("", 2, 3), "not needed"))
	must(funcs.square.Submit(ctx, server, 8, cluster.Name("delayed"), cluster.Delay(storedDecade)))
	snoozed := must(storedSnooze.Submit(ctx, server, 0))
	retried := must(storedFailure.Submit(ctx, server, 0, cluster.Retries(1), cluster.Backoff(storedDecade, storedDecade)))

	must(funcs.square.Schedule(ctx, server, "leap-day", "0 3 29 2 *", 2, cluster.TimeZone("Asia/Tokyo"), cluster.SkipMissed()))
	must(funcs.square.Schedule(ctx, server, "often", "@every 1s", 9))
	eventually(t, "the schedule has run", func() bool { return storedSchedule(t, server).Runs > 0 })
	require.NoError(t, cluster.PauseSchedule(ctx, server, "often"))
	wait(t, server, storedSchedule(t, server).LastRun.Workflow)

	waitsAgain := func(id int64) bool {
		job := jobsOf(t, server, id)[0]
		return job.State == messages.State_STATE_WAITING && job.StartsAt != nil
	}
	eventually(t, "the jobs are held or waiting", func() bool {
		return holding.Load() == heldBefore+3 && must(live.pipeline.Status(ctx)).Counts.Succeeded == 2 &&
			jobsOf(t, server, live.parent.ID())[0].Parked && waitsAgain(snoozed.ID()) && waitsAgain(retried.ID())
	})
}

// storedSchedule gives the schedule that has runs.
func storedSchedule(t *testing.T, client cluster.Client) *messages.ScheduleStatus {
	return call(t, client, &messages.ListSchedulesRequest{}).Schedules[1]
}

// requireEveryFeatureIsUsed fails when a feature is added, until a stored workflow uses it.
func requireEveryFeatureIsUsed(t *testing.T, dir string) {
	listed := must(os.ReadFile(filepath.Join(dir, "muster-state", "format")))
	require.Empty(t, feature.Missing(feature.OfServer(), strings.Fields(string(listed))))
}

func (s stored) requireFeaturesGoOn(t *testing.T, client cluster.Client, funcs storedFuncs) {
	ctx := testContext(t)
	live := funcs.submitLiveWithFeatures(t, client)
	require.Equal(t, []int{3, 102}, must(live.first.Result(ctx, live.pipeline)))
	require.Equal(t, []int{9, 4}, must(live.followers.Result(ctx, live.pipeline)))
	require.Equal(t, 102, must(live.parent.Wait(ctx)))
	require.Equal(t, []int{102, 4}, must(live.limited.Wait(ctx)))

	contents := contentsOf(t, client, false)
	s.requireAtRest(t, "steered", contents)
	require.NoError(t, live.steered.Unpause(ctx))
	counts := wait(t, client, live.steered.ID()).Counts
	require.EqualValues(t, 3, counts.Succeeded)
	require.EqualValues(t, 2, counts.Cancelled)

	delayed := call(t, client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Name: "delayed"}}).Status
	if time.Since(delayed.SubmittedAt.AsTime()) < storedDecade {
		s.requireAtRest(t, "delayed", contents)
	}

	// The schedule that is not paused moves on with the calendar.
	was := s.schedules.(map[string]any)["schedules"].([]any)
	now := call(t, client, &messages.ListSchedulesRequest{}).Schedules
	require.Len(t, now, len(was))
	requireKept(t, "leap-day", was[0].(map[string]any)["schedule"], plain(t, now[0].Schedule))
	requireKept(t, "often", was[1], plain(t, now[1]))
	require.NoError(t, cluster.UnpauseSchedule(ctx, client, "often"))
	eventually(t, "the schedule runs again", func() bool { return storedSchedule(t, client).Runs > now[1].Runs })
	require.Equal(t, messages.State_STATE_SUCCEEDED, wait(t, client, storedSchedule(t, client).LastRun.Workflow).State)
}

// requireAtRest is for a live workflow that a leader leaves as it is. Only its version may differ, which a restore raises.
func (s stored) requireAtRest(t *testing.T, name string, now map[string]map[string]any) {
	delete(s.contents[name]["workflow"].(map[string]any)["status"].(map[string]any), "version")
	requireKept(t, name, s.contents[name], now[name])
}

func requireStagedOutput(t *testing.T, client cluster.Client) {
	ctx := testContext(t)
	for _, name := range []string{"staged", "staged-reused"} {
		folder := t.TempDir()
		id := call(t, client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Name: name}}).Status.Id
		require.NoError(t, must(cluster.Attach(ctx, client, id)).Fetch(ctx, folder))
		require.Equal(t, "Ada\nMax\n", string(must(os.ReadFile(filepath.Join(folder, "sorted")))))
	}
}
