package actors_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func backingOff(retries int32, first, longest time.Duration) func(*messages.Step) {
	return func(s *messages.Step) {
		s.Retries, s.RetryDelay = retries, &messages.RetryDelay{First: dur(first), Max: dur(longest)}
	}
}

func alwaysFails(testkit.Command) testkit.Exit { return testkit.Exit{Code: 1} }

// slack is more than it takes a simulated job to end, to be placed and to start.
const slack = 0.2

func TestRetriesWaitLongerEachTimeEvenAcrossLeaders(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = alwaysFails
		id := s.submit(batch("flaky", 1, time.Millisecond, backingOff(4, 10*time.Second, time.Minute)))
		s.started(2)
		s.Advance(5 * time.Second)
		due := s.jobs(id)[0].StartsAt.AsTime()
		require.Equal(s, "waits out its retry delay until "+due.Format(time.RFC3339), s.why(id))
		require.Zero(s, s.worker(s.Worker(0).Name()).Running)
		s.RestartLeader()
		s.started(3)
		require.WithinDuration(s, due, s.Now(), time.Second)
		require.Nil(s, s.jobs(id)[0].StartsAt)

		require.Equal(s, failed, s.wait(id).State)
		for i, bounds := range [][2]float64{{10, 15}, {20, 30}, {40, 60}, {40, 60}} {
			gap := (s.ran[i+1].at - s.ran[i].at).Seconds()
			require.True(s, gap >= bounds[0] && gap <= bounds[1]+slack, "retry %d came after %gs", i+1, gap)
		}
		require.InDelta(s, s.ran[4].at.Seconds(), s.Elapsed().Seconds(), slack, "nothing waits after the last failure")
	}, testkit.Workers(1))
}

func TestADelayedJobLetsOthersRunAndEndsAtOnceWithItsStep(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{Code: int(c.Index % 2)} }
		id := s.submit(batch("odd", 6, time.Second, backingOff(1, time.Hour, time.Hour)))
		s.Advance(10 * time.Second)
		require.EqualValues(s, 3, s.status(id).Counts.Succeeded)
		require.EqualValues(s, 3, call(s, &messages.WhyRequest{Workflow: ref(id)}).Waits[0].Jobs)
		require.NotNil(s, s.cancel(id).EndedAt)
		require.Nil(s, s.jobs(id)[0].StartsAt)

		require.EqualValues(s, 3, s.retry(id))
		s.Advance(10 * time.Second)
		require.Len(s, s.ran, 9, "revived jobs start at once")
		require.EqualValues(s, 3, s.retry(id))
		require.Equal(s, failed, s.wait(id).State)
		require.Less(s, s.Elapsed(), time.Minute, "a retry ends the delays")
	}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 1}))
}

func TestMaxFailsSkipsTheDelayedJobs(t *testing.T) {
	picky := cluster.Func("picky", func(ctx context.Context, n int) (int, error) {
		if n == 1 {
			return 0, cluster.Snooze(time.Hour)
		}
		return 0, errors.Join(cluster.Sleep(ctx, time.Second), errors.New("no"))
	}, cluster.MaxFails(1))
	explore(t, func(s *scene) {
		jobs, err := picky.Map(s.Context(), s.Pool, []int{1, 2})
		require.NoError(s, err)
		require.EqualValues(s, 1, s.wait(jobs.ID()).Counts.Skipped)
		require.Less(s, s.Elapsed(), time.Minute)
	}, testkit.Funcs(picky))
}

func TestALostJobWaitsForNoRetryDelay(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("long", 1, time.Minute, backingOff(1, time.Hour, time.Hour)))
		s.started(1).Worker.Crash()
		s.succeeds(id)
		require.Less(s, s.Elapsed(), 2*time.Minute)
	}, testkit.Workers(2))
}

func TestAGangGivesUpItsPlacesWhileItWaitsToRetry(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "train" && c.Index == 2 && c.Attempt == 1 {
				return testkit.Exit{Code: 1, After: time.Millisecond}
			}
			return testkit.Exit{}
		}
		train := batch("train", 1, time.Second, backingOff(1, time.Minute, time.Minute))
		train.Gang = &messages.Gang{Size: 2}
		id := s.submit(train)
		s.Advance(5 * time.Second)
		s.succeeds(s.submit(batch("other", 1, time.Second, needs(cpus(2)))))
		require.Contains(s, s.why(id), "waits out its retry delay")
		s.RestartLeader()
		s.succeeds(id)
		runs := s.runsOf("train")
		require.Len(s, runs, 4)
		require.InDelta(s, 60.5, (runs[2].at - runs[0].at).Seconds(), 0.5)
	}, testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 2}))
}

func TestAFunctionNamesItsOwnDelay(t *testing.T) {
	busy := errors.New("busy")
	cases := []struct {
		err      error
		options  []cluster.Option
		attempts int
		takes    time.Duration
	}{
		{fmt.Errorf("calling: %w", cluster.RetryAfter(busy, time.Minute)), nil, 2, time.Minute},
		{cluster.RetryAfter(busy, 0), []cluster.Option{cluster.Backoff(time.Hour, time.Hour)}, 2, 0},
		{cluster.RetryAfter(busy, -time.Hour), nil, 2, 0},
		{cluster.RetryAfter(busy, time.Hour), []cluster.Option{cluster.Retries(0)}, 1, 0},
		{cluster.RetryAfter(cluster.Permanent(busy), time.Hour), nil, 1, 0},
		{cluster.Permanent(errors.Join(busy, cluster.Snooze(time.Hour))), nil, 1, 0},
	}
	fail := cluster.Func("fail", func(_ context.Context, i int) (int, error) { return 0, cases[i].err }, cluster.Retries(1))
	exploreSeeds(t, 2, func(s *scene) {
		for i, c := range cases {
			before := s.Elapsed()
			future, err := fail.Submit(s.Context(), s.Pool, i, c.options...)
			require.NoError(s, err)
			_, err = future.Wait(s.Context())
			require.ErrorContains(s, err, "busy")
			require.Len(s, s.outcomes(future.ID())[0], c.attempts, "case %d", i)
			require.InDelta(s, c.takes.Seconds(), (s.Elapsed() - before).Seconds(), 0.5, "case %d", i)
		}
	}, testkit.Funcs(fail), testkit.JobsTake(time.Millisecond))
}

func TestASnoozeCostsNothingAndKeepsTheCheckpoint(t *testing.T) {
	const snoozes = 30
	poll := cluster.Func("poll", func(ctx context.Context, _ int) (int, error) {
		polls, _, err := cluster.Restore[int](ctx)
		if err != nil || polls == snoozes {
			return cluster.Attempt(ctx).Number, err
		}
		return 0, errors.Join(cluster.Checkpoint(ctx, polls+1), cluster.Snooze(5*time.Second))
	})
	exploreSeeds(t, 3, func(s *scene) {
		future, err := poll.Submit(s.Context(), s.Pool, 0)
		require.NoError(s, err)
		s.Advance(2 * time.Second)
		require.Contains(s, s.why(future.ID()), "is snoozed until ")
		s.Advance(100 * time.Second)
		s.RestartLeader()
		number, err := future.Wait(s.Context())
		require.NoError(s, err)
		require.Equal(s, snoozes+1, number)
		require.Greater(s, s.Elapsed(), snoozes*5*time.Second)
		require.Equal(s, append(slices.Repeat([]string{"snoozed"}, 10), "succeeded"), s.outcomes(future.ID())[0])
		require.EqualValues(s, snoozes, s.jobs(future.ID())[0].Attempts[9].Number)
		require.Equal(s, 1.0, s.worker(s.Worker(0).Name()).Quality)
	}, testkit.Funcs(poll), testkit.JobsTake(time.Millisecond), testkit.Workers(2))
}

func TestJobsThatSnoozeWithoutEndStarveNoOthers(t *testing.T) {
	// Each of these lets one job run at a time.
	for _, narrowing := range []cluster.Option{cluster.CPUs(2), cluster.MaxParallel(1), cluster.Limit("relay", 1)} {
		testkit.Explore(t, seeds.Count(3), func(sim *testkit.Sim) {
			// Each job waits for the one after it.
			next := 6
			relay := cluster.Func("relay", func(ctx context.Context, n int) (int, error) {
				if n != next {
					require.Less(sim, cluster.Attempt(ctx).Number, 50)
					return 0, cluster.Snooze(0)
				}
				next--
				return n, nil
			}, narrowing)
			s := newScene(sim, testkit.Funcs(relay), testkit.Workers(1), testkit.Like(testkit.Machine{CPUs: 2}))
			jobs, err := relay.Map(s.Context(), s.Pool, []int{1, 2, 3, 4, 5, 6})
			require.NoError(s, err)
			s.succeeds(jobs.ID())
		})
	}
}

func TestProgressShowsWithoutACommitAndComesBackUnderANewLeader(t *testing.T) {
	count := cluster.Func("count", func(ctx context.Context, n int) (int, error) {
		for i := 0; i < n && cluster.Attempt(ctx).Number == 1; i++ {
			cluster.Progress(ctx, i+1, n, "x"+strings.Repeat("é", 1000))
			if err := cluster.Sleep(ctx, time.Minute); err != nil {
				return 0, err
			}
		}
		return 0, errors.Join(cluster.Sleep(ctx, 10*time.Second), errors.New("no"))
	}, cluster.Retries(1))
	cluster.Progress(t.Context(), 1, 2, "outside a function")
	explore(t, func(s *scene) {
		future, err := count.Submit(s.Context(), s.Pool, 2)
		require.NoError(s, err)
		progress := func() *messages.Progress { return s.jobs(future.ID())[0].Progress }
		s.Advance(5 * time.Second)
		require.EqualValues(s, 1, progress().GetDone())
		require.Equal(s, "x"+strings.Repeat("é", messages.MaxProgressNote/2-1), progress().Note)
		commits := s.Commits()
		s.Advance(time.Minute)
		require.EqualValues(s, 2, progress().GetDone())
		require.Equal(s, commits, s.Commits())

		s.RestartLeader()
		s.Advance(5 * time.Second)
		require.EqualValues(s, 2, progress().GetTotal())
		s.Advance(65 * time.Second)
		require.Equal(s, []string{"failed", "running"}, s.outcomes(future.ID())[0])
		require.Nil(s, progress(), "the next attempt has said nothing")
	}, testkit.Funcs(count), testkit.JobsTake(time.Millisecond))
}

func TestAWorkflowIsKeptForItsOwnTime(t *testing.T) {
	for _, clusters := range []time.Duration{0, time.Minute} {
		exploreSeeds(t, 2, func(s *scene) {
			s.behave = alwaysFails
			submit := func(keep time.Duration) int64 {
				id := s.submitWorkflow(&messages.Workflow{Keep: dur(keep), Steps: []*messages.Step{batch("a", 1, time.Millisecond)}})
				s.wait(id)
				return id
			}
			long, forGood, short, retried := submit(3*time.Minute), submit(0), submit(20*time.Second), submit(20*time.Second)
			s.Advance(15 * time.Second)
			require.False(s, s.forgotten(short))
			s.retry(retried)
			s.RestartLeader()
			s.Advance(10 * time.Second)
			require.True(s, s.forgotten(short))
			require.False(s, s.forgotten(retried), "it counts from its last end")
			s.Advance(2 * time.Minute)
			require.True(s, s.forgotten(retried))
			require.False(s, s.forgotten(long))
			s.Advance(time.Minute)
			require.True(s, s.forgotten(long))
			require.False(s, s.forgotten(forGood))
			require.NoError(s, s.forget(forGood))
		}, keeping(clusters))
	}
}
