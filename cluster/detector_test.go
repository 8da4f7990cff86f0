package cluster_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/testkit"
)

var (
	// moody fails, panics, dawdles over many polls, and only then cancels.
	moody = cluster.Detector("moody", func(ctx context.Context, reason string) (string, error) {
		value, _ := notes.LoadOrStore("calls", new(atomic.Int32))
		calls := value.(*atomic.Int32)
		switch calls.Add(1) {
		case 1:
			return "a reason beside an error", errors.New("no answer")
		case 2:
			panic("no idea")
		case 3:
			if err := cluster.Sleep(ctx, 10*quickPoll); err != nil || calls.Load() != 3 {
				return "the checks overlapped", nil
			}
			return "", nil
		}
		return reason, nil
	})
	hanging = cluster.Detector("hanging", func(ctx context.Context, _ int) (string, error) {
		if _, again := notes.LoadOrStore("hangs", true); again {
			return "the checks overlapped", nil
		}
		<-ctx.Done()
		return "", nil
	})
)

const quickPoll = 5 * time.Millisecond

func cancelledByMoody(w world) {
	_, err := started(w, identity[int]("absent"), 0, moody.With("over budget"), cluster.PollEvery(quickPoll)).Wait(w.ctx)
	require.ErrorIs(w, err, cluster.ErrCancelled)
	require.ErrorContains(w, err, "over budget")
}

// An embedded node runs them as the leader, and the other worlds on their worker.
func TestDetectors(t *testing.T) {
	inEveryWorld(t, []cluster.Handler{moody, hanging, obedient}, worldCases{
		"failures and panics cancel nothing and checks never overlap": cancelledByMoody,
		"one that hangs holds up nothing": func(w world) {
			future := started(w, obedient, 0, hanging.With(0), cluster.PollEvery(quickPoll), cluster.Deadline(20*quickPoll))
			require.ErrorContains(w, future.Run.Wait(w.ctx), "deadline")
		},
		"a bad input is refused": func(w world) {
			odd := cluster.Detector("odd", func(context.Context, func()) (string, error) { return "", nil })
			_, err := obedient.Submit(w.ctx, w, 0, odd.With(nil))
			require.ErrorContains(w, err, "the input of the detector odd")
		},
	})
}

func TestADetectorRunsOnAFollower(t *testing.T) {
	for _, noWorker := range []bool{false, true} {
		notes.Clear()
		leader := open(t, serverConfig())
		follower := open(t, cluster.Config{
			Listen: "127.0.0.1:0", Join: leader.token(t, "server"), NoWorker: noWorker, Worker: smallWorker(""), Funcs: []cluster.Handler{moody},
		})
		cancelledByMoody(world{t, follower, testContext(t)})
	}
}

func TestADetectorOutlivesTheWorkerThatRanIt(t *testing.T) {
	testkit.Explore(t, 10, func(sim *testkit.Sim) {
		late := cluster.Detector("late", func(_ context.Context, after time.Duration) (string, error) {
			if sim.Elapsed() < after {
				return "", nil
			}
			return "it is late", nil
		})
		pool := sim.Cluster(testkit.Workers(2), testkit.Funcs(late))
		future := started(world{sim, pool, sim.Context()}, identity[int]("absent"), 0, late.With(time.Minute))
		sim.Advance(10 * time.Second)
		pool.Worker(0).Partition()
		sim.Advance(time.Duration(sim.Rand().IntN(30)) * time.Second)
		pool.RestartLeader()
		require.ErrorContains(sim, future.Run.Wait(sim.Context()), "it is late")
	})
}
