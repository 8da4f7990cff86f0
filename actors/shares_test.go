package actors_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

var (
	twelveCores = testkit.Machines(testkit.Machine{CPUs: 4}, testkit.Machine{CPUs: 8})
	byUser      = testkit.Settings(&messages.Settings{Share: messages.Share_SHARE_USER})
)

func (s *scene) submitAs(submitter string, weight float64, step *messages.Step) int64 {
	return call(s, &messages.SubmitRequest{Submitter: submitter, Workflow: &messages.Workflow{Weight: weight, Steps: []*messages.Step{step}}}).Id
}

// parts lets time pass, and gives each workflow's part of the jobs that succeeded meanwhile. It then cancels them.
func (s *scene) parts(span time.Duration, ids ...int64) []float64 {
	parts, total := make([]float64, len(ids)), 0.0
	for _, sign := range []float64{-1, 1} {
		s.Advance(span)
		for i, id := range ids {
			done := sign * float64(s.status(id).Counts.Succeeded)
			parts[i] += done
			total += done
		}
	}
	for i, id := range ids {
		parts[i] /= total
		s.cancel(id)
	}
	return parts
}

// idler makes a function ignore its input, so that it can be given a range of items.
type idler struct{ cluster.Handler }

func (i idler) Routine() actors.Routine {
	routine := i.Handler.Routine()
	routine.Run = func(context.Context, *wire.Assignment, actors.Post) *wire.Result {
		return &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED}
	}
	return routine
}

// kindsOfWork calls check with long commands, and with quick commands and functions, which are sent ahead.
func kindsOfWork(t *testing.T, check func(s *scene, work func() *messages.Step, span time.Duration), options ...testkit.Option) {
	const quick = 10 * time.Millisecond
	for name, kind := range map[string]struct {
		takes    time.Duration
		function bool
	}{"long": {time.Second, false}, "quick": {quick, false}, "functions": {quick, true}} {
		work := func() *messages.Step {
			step := batch("a", 100_000, kind.takes)
			if kind.function {
				step.Run, step.Function = nil, "nap"
			}
			return step
		}
		t.Run(name, func(t *testing.T) {
			exploreSeeds(t, 1, func(s *scene) { check(s, work, 20*kind.takes) }, append(options, twelveCores, testkit.Funcs(idler{nap}))...)
		})
	}
}

func TestWorkflowsDivideThePoolByTheirWeights(t *testing.T) {
	kindsOfWork(t, func(s *scene, work func() *messages.Step, span time.Duration) {
		parts := s.parts(span, s.submitAs("", 0, work()), s.submitAs("", 0.5, work()), s.submitAs("", 4.5, work()))
		require.InDeltaSlice(s, []float64{2. / 12, 1. / 12, 9. / 12}, parts, 0.05, "%v", parts)
	})
}

func TestManyWorkflowsAndALargeWeightGainAUserNothing(t *testing.T) {
	kindsOfWork(t, func(s *scene, work func() *messages.Step, span time.Duration) {
		ids := []int64{
			s.submitAs("ann@lab1", 1000, work()), s.submitAs("ann@lab2", 1000, work()), s.submitAs("ann", 1000, work()),
			s.submitAs("bo@lab1", 1, work()), s.submitAs("bo@lab1", 2, work()),
		}
		s.CrashLeader()
		s.StartLeader()
		s.Advance(time.Second)
		parts := s.parts(span, ids...)
		require.InDeltaSlice(s, []float64{2. / 12, 2. / 12, 2. / 12, 2. / 12, 4. / 12}, parts, 0.05, "%v", parts)
	}, byUser)
}

func TestUsersDivideALimitToo(t *testing.T) {
	explore(t, func(s *scene) {
		work := func() *messages.Step {
			return batch("a", 1000, time.Second, func(step *messages.Step) { step.Limits = []*messages.Limit{{Key: "licence", Count: 6}} })
		}
		parts := s.parts(10*time.Second, s.submitAs("ann", 0, work()), s.submitAs("ann", 0, work()), s.submitAs("ann", 0, work()), s.submitAs("bo", 0, work()))
		require.InDelta(s, 0.5, parts[3], 0.05)
	}, byUser, twelveCores)
}

func TestAScheduledRunAndItsChildrenCountForWhoeverAddedTheSchedule(t *testing.T) {
	var child int64
	fanOut := cluster.Func("fanOut", func(ctx context.Context, _ struct{}) (struct{}, error) {
		naps, err := nap.Map(ctx, cluster.ClientOf(ctx), slices.Repeat([]time.Duration{time.Second}, 200), cluster.Estimate(time.Millisecond))
		if err == nil {
			child = naps.ID()
			_, err = naps.Wait(ctx)
		}
		return struct{}{}, err
	})
	exploreSeeds(t, 1, func(s *scene) {
		parent := &messages.Workflow{Steps: []*messages.Step{{Function: "fanOut"}}}
		call(s, &messages.PutScheduleRequest{Schedule: minutely(), Workflow: parent, Submitter: "ann@lab1"})
		s.Advance(time.Minute)
		s.Await("the child", func() bool { return child != 0 })
		parts := s.parts(5*time.Second, child, s.submitAs("ann@lab2", 0, batch("a", 200, time.Second)), s.submitAs("", 0, batch("a", 200, time.Second)))
		require.InDeltaSlice(s, []float64{0.25, 0.25, 0.5}, parts, 0.05, "%v", parts)
		call(s, &messages.RemoveScheduleRequest{Name: minutely().Name})
	}, byUser, twelveCores, testkit.Funcs(fanOut, nap))
}
