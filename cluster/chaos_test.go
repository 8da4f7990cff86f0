package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// program is a Go program's use of a pool, drawn from a seed.
type program struct {
	*testkit.Sim
	pool     *testkit.Pool
	list     *cluster.Function[int, []int]
	climb    *cluster.Function[int, int]
	total    *cluster.Function[[]int, int]
	tree     *cluster.Function[int, int]
	drift    *cluster.Iterative[float64, drift, float64]
	overtime *cluster.CancelDetector[time.Time]
	// saved is the highest checkpoint of each job that was acknowledged.
	saved map[string]int
	runs  []*programRun
}

type programRun struct {
	*cluster.Run
	// check waits for the result, and holds it against the right one.
	check         func() error
	cancellations int
	retried       bool
}

func newProgram(sim *testkit.Sim) *program {
	p := &program{Sim: sim, saved: map[string]int{}, drift: new(drifting).iteration()}
	r := sim.Rand()
	failing := r.Float64() * r.Float64() / 4
	snoozing := float64(r.IntN(3)) / 4
	p.list = cluster.Func("list", func(_ context.Context, n int) ([]int, error) { return upTo(n), nil })
	p.total = cluster.Func("total", func(_ context.Context, values []int) (sum int, _ error) {
		for _, value := range values {
			sum += value
		}
		return sum, nil
	})
	p.climb = cluster.Func("climb", func(ctx context.Context, n int) (int, error) {
		key := cluster.Attempt(ctx).Key
		rung, _, err := cluster.Restore[int](ctx)
		if rung < p.saved[key] && ctx.Err() == nil && p.isCurrent(ctx) {
			sim.Errorf("%s goes on from checkpoint %d, but %d was acknowledged", key, rung, p.saved[key])
		}
		for ; err == nil && rung < n%4; rung++ {
			if err = cluster.Sleep(ctx, time.Millisecond<<r.IntN(14)); err == nil {
				err = cluster.Checkpoint(ctx, rung+1)
			}
			if err == nil && r.Float64() < failing {
				err = errors.New("bad luck")
			}
			if err == nil {
				p.saved[key] = max(p.saved[key], rung+1)
				cluster.Progress(ctx, rung+1, n%4, "climbing")
			}
			if d := time.Millisecond << r.IntN(15); err == nil && r.Float64() < snoozing {
				err = cluster.Snooze(d)
			} else if err != nil && r.Float64() < snoozing {
				err = cluster.RetryAfter(err, d)
			}
		}
		return n * n, err
	}, cluster.Retries(r.IntN(3)), cluster.CPUs(float64(r.IntN(3))/2))
	p.newTree(failing)
	p.overtime = cluster.Detector("overtime", func(_ context.Context, limit time.Time) (string, error) {
		if sim.Now().After(limit) {
			return "overtime", nil
		}
		return "", nil
	})
	p.pool = sim.Cluster(testkit.Workers(2+r.IntN(3)), testkit.Like(testkit.Machine{CPUs: float64(2 + r.IntN(2))}),
		testkit.Funcs(p.list, p.climb, p.total, p.tree, p.drift, p.overtime))
	return p
}

// isCurrent tells the job's latest attempt from one that a worker started late, after it was given up.
func (p *program) isCurrent(ctx context.Context) bool {
	a := cluster.Attempt(ctx)
	page, err := messages.Call(ctx, p.pool, &messages.ListJobsRequest{Workflow: ref(a.Workflow), Step: a.Step, Index: a.Index})
	return err == nil && len(page.Jobs[0].Attempts) == a.Number && page.Jobs[0].State == messages.State_STATE_RUNNING
}

func upTo(n int) (values []int) {
	for i := range n {
		values = append(values, i+1)
	}
	return values
}

func (p *program) submit() {
	ctx, r, run := p.Context(), p.Rand(), &programRun{}
	options := []cluster.Option{cluster.Key(fmt.Sprint("run-", len(p.runs)))}
	if r.IntN(6) == 0 {
		options = append(options, p.overtime.With(p.Now().Add(time.Second<<r.IntN(7))))
	}
	switch n := r.IntN(12); r.IntN(6) {
	case 5:
		p.submitTree(run, options)
	case 0:
		future, err := p.drift.Submit(ctx, p.pool, drift{Value: 1}, driftParts, options...)
		require.NoError(p, err)
		run.Run, run.check = future.Run, func() error {
			result, err := future.Wait(ctx)
			require.True(p, err != nil || result == driftResult(), "the iteration gave %v", result)
			return err
		}
	case 1, 2:
		batch, err := p.climb.Map(ctx, p.pool, upTo(n*n/2), options...)
		require.NoError(p, err)
		run.Run, run.check = batch.Run, func() error {
			squares, err := batch.Wait(ctx)
			for i, square := range squares {
				require.True(p, square == (i+1)*(i+1) || square == 0 && err != nil, "job %d gave %d", i+1, square)
			}
			return err
		}
	default:
		w := cluster.NewWorkflow("squares")
		total := p.total.After(w, p.climb.Each(w, p.list.Step(w, n)))
		submitted, err := w.Submit(ctx, p.pool, options...)
		require.NoError(p, err)
		run.Run, run.check = submitted, func() error {
			sum, err := total.Result(ctx, submitted)
			require.True(p, err != nil || sum == n*(n+1)*(2*n+1)/6, "the squares up to %d add up to %d", n, sum)
			return err
		}
	}
	_, err := cluster.OnCancel(ctx, p.pool, run.ID(), func(*messages.Cancelled) { run.cancellations++ })
	require.NoError(p, err)
	p.runs = append(p.runs, run)
}

func (p *program) drainAwhile() {
	name := p.pool.Worker(p.Rand().IntN(len(p.pool.Workers()))).Name()
	for _, undo := range []bool{false, true} {
		_, err := messages.Call(p.Context(), p.pool, &messages.DrainRequest{Worker: name, Undo: undo})
		require.NoError(p, err)
		p.Advance(time.Millisecond << p.Rand().IntN(15))
	}
}

// steerAwhile pauses a run or not, changes it, and lets it go on.
func (p *program) steerAwhile(run *programRun) {
	ctx, r := p.Context(), p.Rand()
	if r.IntN(3) > 0 {
		require.NoError(p, run.Pause(ctx))
	}
	p.Advance(time.Millisecond << r.IntN(16))
	err := run.Set(ctx, cluster.Retries(r.IntN(3)), cluster.CPUs(float64(r.IntN(3))/2), cluster.Timeout(time.Duration(r.IntN(3))*time.Hour))
	if err != nil {
		require.ErrorContains(p, err, "has ended or is stopping")
	}
	p.Advance(time.Millisecond << r.IntN(16))
	require.NoError(p, run.Unpause(ctx))
}

// programScenario runs functions with checkpoints, fan-out, children, iterations and detectors, with cancels,
// retries, pauses, changes and drains, under chaos. The testkit checks the promises; this adds that every result is
// right, that no acknowledged checkpoint is lost, and that a cancellation is told once.
func programScenario(sim *testkit.Sim) {
	p, r := newProgram(sim), sim.Rand()
	if r.IntN(8) > 0 {
		p.pool.Chaos(2 * time.Minute)
	}
	p.submit()
	for range r.IntN(7) {
		p.Advance(time.Duration(r.ExpFloat64() * r.Float64() * float64(15*time.Second)))
		switch run := p.runs[r.IntN(len(p.runs))]; r.IntN(8) {
		case 0:
			require.NoError(p, run.Cancel(p.Context(), "enough"))
		case 1:
			run.retried = true
			require.NoError(p, run.Retry(p.Context()))
		case 2:
			p.drainAwhile()
		case 3, 4:
			p.steerAwhile(run)
		default:
			p.submit()
		}
	}
	for _, run := range p.runs {
		err := run.check()
		if err != nil {
			require.Regexp(p, "bad luck|enough|overtime|lost its worker|used all 10 of its restarts", err.Error())
		}
		if cancelled := errors.Is(err, cluster.ErrCancelled); cancelled && !run.retried {
			p.Await("the cancellation to be told", func() bool { return run.cancellations > 0 })
		} else if !run.retried {
			require.Zero(p, run.cancellations)
		}
	}
	require.False(p, slices.ContainsFunc(p.runs, func(run *programRun) bool { return run.cancellations > 1 }))
}

func TestRandomProgramsGetRightResultsUnderChaos(t *testing.T) {
	seeds.Spread(t, 100, programScenario)
}
