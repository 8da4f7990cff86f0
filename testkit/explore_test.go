package testkit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestMain(m *testing.M) {
	seeds.CollectLess()
	goleak.VerifyTestMain(m)
}

func TestSurvivesALostWorker(t *testing.T) {
	testkit.Explore(t, 200, func(sim *testkit.Sim) { // 200 seeds; a failure prints the line that replays it
		pool := sim.Cluster(testkit.Workers(3), testkit.Funcs(Square), testkit.JobsTake(time.Minute))
		batch, _ := Square.Map(sim.Context(), pool, []int{1, 2, 3})
		sim.Advance(30 * time.Second)
		pool.Worker(0).Crash()
		pool.RestartLeader()
		squares, err := batch.Wait(sim.Context()) // runs virtual time forward
		require.NoError(sim, err)
		require.Equal(sim, []int{1, 4, 9}, squares)
	})
}

// recorder is a test that keeps its failure.
type recorder struct{ failure, log string }

func (*recorder) Helper()             {}
func (*recorder) Name() string        { return "TestMine/a+b" }
func (r *recorder) Fatal(args ...any) { r.failure = fmt.Sprint(args...) }

func (r *recorder) Log(args ...any) { r.log += fmt.Sprintln(args...) }

func failureOf(t *testing.T, seeds string, scenario func(*testkit.Sim)) string {
	t.Setenv("MUSTER_SEED", seeds)
	var r recorder
	testkit.Explore(&r, 5, scenario)
	return r.failure
}

func TestAFailurePrintsItsStoryAndHowToReplayIt(t *testing.T) {
	var last uint64
	scenario := func(sim *testkit.Sim) {
		last = sim.Seed()
		sim.Cluster().Worker(0).Crash()
		sim.Logf("a line of my own")
		require.NotEqual(sim, uint64(3), sim.Seed(), "unlucky")
	}
	failure := failureOf(t, "", scenario)
	for _, words := range []string{"w1 is gone", "a line of my own", "seed 3 failed", "unlucky", `MUSTER_SEED=3 go test -run '^TestMine$/^a\+b$'`} {
		require.Contains(t, failure, words)
	}
	require.EqualValues(t, 3, last)
	story, _, _ := strings.Cut(failure, "Error Trace")
	require.Contains(t, failureOf(t, "3", scenario), story)
	require.Empty(t, failureOf(t, "8-9", scenario))
	require.EqualValues(t, 9, last)
	require.Contains(t, failureOf(t, "9-8", scenario), "it must be a seed")
	require.Contains(t, failureOf(t, "", func(*testkit.Sim) { panic("oops") }), "explore_test.go")
}

func TestWorkMustFinishOnceTheFaultsStop(t *testing.T) {
	submit := func(takes time.Duration) func(*testkit.Sim) {
		return func(sim *testkit.Sim) {
			pool := sim.Cluster(testkit.Funcs(Square), testkit.JobsTake(takes))
			_, _ = Square.Submit(sim.Context(), pool, 1)
			pool.CrashLeader()
			pool.Worker(0).Crash()
		}
	}
	require.Empty(t, failureOf(t, "1", submit(2*time.Hour)))
	require.Contains(t, failureOf(t, "1", submit(testkit.Forever)), "stuck waiting for workflow 1 to end")
}

func TestAWaitThatCannotEndSaysWhatIsStuck(t *testing.T) {
	slowBeat := testkit.Settings(&messages.Settings{HeartbeatInterval: durationpb.New(5 * time.Minute), HeartbeatTimeout: durationpb.New(time.Hour)})
	for words, trouble := range map[string]func(*testkit.Sim) *testkit.Pool{
		`function "square"`: func(sim *testkit.Sim) *testkit.Pool { return sim.Cluster() },
		"1 jobs waiting":    func(sim *testkit.Sim) *testkit.Pool { return sim.Cluster(slowBeat) },
		"offline": func(sim *testkit.Sim) *testkit.Pool {
			pool := sim.Cluster(testkit.Funcs(Square))
			pool.Worker(0).Crash()
			return pool
		},
		"the leader has crashed": func(sim *testkit.Sim) *testkit.Pool {
			pool := sim.Cluster(testkit.Funcs(Square), testkit.JobsTake(time.Minute))
			sim.After(time.Second, pool.CrashLeader)
			return pool
		},
	} {
		err := testkit.Run(1, func(sim *testkit.Sim) {
			future, _ := Square.Submit(sim.Context(), trouble(sim), 1)
			_, _ = future.Wait(sim.Context())
		})
		require.Regexp(t, "(?s)stuck waiting for .*"+words, err)
	}
}

func TestACallbackNeedsTheContextOfTheSimulation(t *testing.T) {
	require.NoError(t, testkit.Run(1, func(sim *testkit.Sim) {
		_, err := cluster.OnEvents(t.Context(), sim.Cluster(), func(*messages.EventsResponse) {})
		require.ErrorContains(sim, err, "Sim.Context()")
	}))
}
