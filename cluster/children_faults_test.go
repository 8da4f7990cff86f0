package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func inFamilyPool(t *testing.T, seeds int, scenario func(w world, sim *testkit.Sim, pool *testkit.Pool)) {
	testkit.Explore(t, seeds, func(sim *testkit.Sim) {
		notes.Clear()
		pool := sim.Cluster(testkit.Like(testkit.Machine{CPUs: 2}), testkit.Funcs(familyFuncs...))
		scenario(world{sim, pool, sim.Context()}, sim, pool)
	})
}

func (w world) attach(id int64) *cluster.Run {
	run, err := cluster.Attach(w.ctx, w, id)
	require.NoError(w, err)
	return run
}

func (w world) isStored(id int64) bool {
	_, err := cluster.Attach(w.ctx, w, id)
	return !errors.Is(err, cluster.ErrNotFound)
}

func TestTheNextLeaderCancelsTheChildrenOfAJobThatHasEnded(t *testing.T) {
	inFamilyPool(t, 5, func(w world, sim *testkit.Sim, pool *testkit.Pool) {
		parent := w.script("parent", func(job world) (string, error) {
			job.script("child", forever)
			require.NoError(job, cluster.Sleep(job.ctx, time.Second))
			pool.CrashAfterCommit()
			return "done", nil
		})
		sim.Advance(2 * time.Second)
		pool.Heal()
		require.Equal(w, "done", resultOf(w, parent))
		require.ErrorIs(w, w.attach(2).Wait(w.ctx), cluster.ErrCancelled)
	})
}

func TestAChildOutlivesAnAttemptAndTheOtherJobsOfItsParentsStep(t *testing.T) {
	inFamilyPool(t, 1, func(w world, sim *testkit.Sim, pool *testkit.Pool) {
		notes.Store("quick", func(job world) (string, error) { return "", started(job, repeat, "x").Run.Wait(job.ctx) })
		notes.Store("slow", func(job world) (string, error) {
			child := started(job, repeat, "x", cluster.Delay(time.Hour))
			if job.attempt() == 1 {
				return "", cluster.Snooze(time.Minute)
			}
			return child.Wait(job.ctx)
		})
		batch, err := scripted.Map(w.ctx, w, []string{"quick", "slow"})
		require.NoError(w, err)
		sim.Advance(30 * time.Second)
		pool.RestartLeader()
		sim.Advance(time.Minute)
		pool.Worker(0).Restart()
		results, err := batch.Wait(w.ctx)
		require.NoError(w, err)
		require.Equal(w, []string{"", "x"}, results)
		require.False(w, w.isStored(4))
	})
}

func TestAUsersCancellationOfAChildStandsUntilTheParentIsRetriedOnRequest(t *testing.T) {
	inFamilyPool(t, 1, func(w world, sim *testkit.Sim, _ *testkit.Pool) {
		parent := w.script("parent", func(job world) (string, error) {
			return started(job, repeat, "x", cluster.Delay(time.Minute)).Wait(job.ctx)
		}, cluster.Retries(2))
		sim.Advance(time.Second)
		require.NoError(w, w.attach(2).Cancel(w.ctx, "not this one"))
		require.ErrorContains(w, parent.Run.Wait(w.ctx), "not this one")
		require.NoError(w, parent.Retry(w.ctx))
		require.Equal(w, "x", resultOf(w, parent))
	})
}

func TestAChildThatItsParentCancelledIsRetriedByTheNextAttempt(t *testing.T) {
	inFamilyPool(t, 1, func(w world, _ *testkit.Sim, _ *testkit.Pool) {
		require.Equal(w, "x", resultOf(w, w.script("parent", func(job world) (string, error) {
			child := started(job, repeat, "x", cluster.Delay(time.Minute))
			if job.attempt() == 1 {
				require.NoError(job, child.Cancel(job.ctx, "too slow"))
			}
			return child.Wait(job.ctx)
		}, cluster.Retries(1))))
	})
}

func TestChildrenAreKeptWhileTheirParentLives(t *testing.T) {
	inFamilyPool(t, 1, func(w world, sim *testkit.Sim, pool *testkit.Pool) {
		brief := cluster.Keep(time.Second)
		parent := w.script("parent", func(job world) (string, error) {
			failing := job.script("child", func(child world) (string, error) {
				resultOf(child, started(child, repeat, "needed by a retry of the child", brief))
				return "", errAgain
			}, brief)
			require.Error(job, failing.Run.Wait(job.ctx))
			return "", cluster.Sleep(job.ctx, time.Minute)
		})
		sim.Advance(20 * time.Second)
		pool.RestartLeader()
		sim.Advance(20 * time.Second)
		for _, id := range []int64{2, 3} {
			_, err := messages.Call(w.ctx, w, &messages.ForgetRequest{Id: id})
			w.refused(err, messages.Refusal_CODE_CONFLICT, "descends from workflow 1, which has not ended")
			require.True(w, w.isStored(id))
		}
		resultOf(w, parent)
		sim.Advance(5 * time.Second)
		require.False(w, w.isStored(2) || w.isStored(3))
	})
}

func TestAParentThatIsSubmittedAgainUnderAForgottenKeyHasNewChildren(t *testing.T) {
	inFamilyPool(t, 1, func(w world, _ *testkit.Sim, _ *testkit.Pool) {
		for _, id := range []int64{1, 3} {
			require.Equal(w, fmt.Sprint(id+1), resultOf(w, w.script("parent", func(job world) (string, error) {
				child := started(job, repeat, "x")
				return fmt.Sprint(child.ID()), child.Run.Wait(job.ctx)
			}, cluster.Key("nightly"))))
			_, err := messages.Call(w.ctx, w, &messages.ForgetRequest{Id: id})
			require.NoError(w, err)
		}
	})
}

func TestAnAttemptThatWasGivenUpIsRefused(t *testing.T) {
	inFamilyPool(t, 1, func(w world, sim *testkit.Sim, pool *testkit.Pool) {
		parent := w.script("parent", func(job world) (string, error) {
			if job.attempt() == 1 {
				notes.Store("client", job.Client)
			}
			return "", cluster.Sleep(job.ctx, time.Minute)
		})
		stale := w.note("client").(cluster.Client)
		pool.Worker(0).Partition()
		pool.AddWorker(testkit.Machine{Name: "other", CPUs: 1})
		sim.Advance(30 * time.Second)
		_, err := repeat.Submit(w.ctx, stale, "x")
		w.refused(err, messages.Refusal_CODE_DENIED, "no longer running")
		resultOf(w, parent)
	})
}

// newTree makes the function by which a random program has children. A tree of height n counts its 2^n leaves.
func (p *program) newTree(failing float64) {
	r := p.Rand()
	p.tree = cluster.Func("tree", func(ctx context.Context, height int) (int, error) {
		if height == 0 {
			return 1, cluster.Sleep(ctx, time.Millisecond<<r.IntN(13))
		}
		own := cluster.ClientOf(ctx)
		// Nobody waits for this one, so only its parent's end can stop it.
		if _, err := p.list.Submit(ctx, own, 1, cluster.Key("idle"), cluster.Delay(24*time.Hour)); err != nil {
			return 0, err
		}
		left, err := p.tree.Submit(ctx, own, height-1)
		if err != nil {
			return 0, err
		}
		right, err := p.tree.Map(ctx, own, []int{height - 1})
		if err != nil {
			return 0, err
		}
		if r.Float64() < failing {
			return 0, errors.New("bad luck")
		}
		leaves, err := left.Wait(ctx)
		if err != nil {
			return 0, err
		}
		more, err := right.Wait(ctx)
		return leaves + more[0], err
	}, cluster.Retries(r.IntN(3)), cluster.CPUs(float64(r.IntN(3))/2))
}

func (p *program) submitTree(run *programRun, options []cluster.Option) {
	height := 1 + p.Rand().IntN(3)
	future, err := p.tree.Submit(p.Context(), p.pool, height, options...)
	require.NoError(p, err)
	run.Run = future.Run
	run.check = func() error {
		leaves, err := future.Wait(p.Context())
		require.True(p, err != nil || leaves == 1<<height, "a tree of height %d has %d leaves", height, leaves)
		return err
	}
}
