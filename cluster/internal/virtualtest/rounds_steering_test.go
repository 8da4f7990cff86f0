package virtualtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/cluster"
)

const steeredJobs = 5

// steeringLoad has a function whose jobs end only if they are steered as planned.
type steeringLoad struct {
	*sideLoads
	steered *cluster.Function[int, bool]
	// plans has room for more rounds than a schedule has. A job's input is the index of its own.
	plans  [256]steeringPlan
	rounds int
}

// steeringPlan has channels that close when the other jobs may end, and when the cancelled ones may.
type steeringPlan struct{ gate, retried chan struct{} }

func newSteeringLoad(s *sideLoads) *steeringLoad {
	l := &steeringLoad{sideLoads: s}
	l.steered = cluster.Func("steered", func(ctx context.Context, round int) (bool, error) {
		defer s.diary.begin(ctx)()
		attempt, until := cluster.Attempt(ctx), l.plans[round].gate
		if attempt.Index == 1 || attempt.Index == steeredJobs {
			until = l.plans[round].retried
		}
		select {
		case <-until:
		case <-ctx.Done():
			return false, ctx.Err()
		}
		// This one fails only past the gate, so that the retry has been set by then.
		if attempt.Index == 4 && attempt.Number == 1 {
			return false, errors.New("it needs the retry that was set")
		}
		return true, nil
	})
	return l
}

// steer pauses a workflow, gives it a retry, cancels its first and last jobs, lets it go on, and retries those two.
func (l *steeringLoad) steer(ctx context.Context, random *rand.Rand) (bool, error) {
	plan := steeringPlan{make(chan struct{}), make(chan struct{})}
	l.rounds++
	l.plans[l.rounds] = plan
	// Jobs that ask for no CPU are not sent ahead. One that is has no attempt on record, and may start just after a pause.
	batch, err := l.steered.Map(ctx, l.client, slices.Repeat([]int{l.rounds}, steeredJobs), cluster.MaxParallel(2), cluster.CPUs(0))
	if err != nil {
		return false, err
	}
	time.Sleep(pick(random, 0, time.Second))
	ends := cluster.Jobs("", 1, steeredJobs)
	if err := l.changeDuringPause(ctx, batch.Run, plan, ends); err != nil {
		return false, fmt.Errorf("workflow %d: %w", batch.ID(), err)
	}
	if err := batch.Run.Wait(ctx); !errors.Is(err, cluster.ErrCancelled) {
		jobs, errJobs := l.jobsOf(ctx, batch.Run)
		broken := fmt.Errorf("workflow %d did not end as cancelled, though two of its jobs were: %v", batch.ID(), jobs)
		return false, errors.Join(broken, err, errJobs)
	}
	close(plan.retried)
	if _, err := batch.RetryJobs(ctx, ends); err != nil {
		return false, err
	}
	return true, batch.Run.Wait(ctx)
}

func (l *steeringLoad) changeDuringPause(ctx context.Context, run *cluster.Run, plan steeringPlan, unwanted cluster.JobSelection) error {
	if err := run.Pause(ctx); err != nil {
		return err
	}
	placed, err := l.jobsOf(ctx, run)
	if err != nil {
		return err
	}
	if err := run.Set(ctx, cluster.Retries(1)); err != nil {
		return err
	}
	if _, err := run.CancelJobs(ctx, unwanted, "steered"); err != nil {
		return err
	}
	close(plan.gate)
	time.Sleep(4 * time.Second)
	for _, d := range l.diary.of(run.ID()) {
		if d.Number > len(placed[d.Index-1].Attempts) {
			return fmt.Errorf("job %d was placed during a pause, and started at %v", d.Index, d.start)
		}
	}
	return run.Unpause(ctx)
}
