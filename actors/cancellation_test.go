package actors_test

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

func (s *scene) subscriber(id int64) (*testkit.Probe[*messages.Cancelled], func()) {
	probe := testkit.NewProbe[*messages.Cancelled](s.Sim)
	stop, err := s.SubscribeCancellation(id, probe.PID())
	require.NoError(s, err)
	return probe, stop
}

func TestEachSubscriberHearsOfACancellationOnce(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{IgnoresTerm: true} }
		id := s.submit(batch("job", 1, time.Hour))
		twice, _ := s.subscriber(id)
		_, err := s.SubscribeCancellation(id, twice.PID())
		require.NoError(s, err)
		left, unsubscribe := s.subscriber(id)
		dead, _ := s.subscriber(id)
		_, err = s.SubscribeCancellation(id, nil)
		require.Error(s, err)
		unsubscribe()
		s.Stop(dead.PID())
		s.Advance(time.Second)
		s.RestartLeader()
		s.Advance(2 * time.Second)

		status := s.cancel(id)
		told := twice.Expect()
		require.Equal(s, "enough", told.Reason)
		require.Equal(s, status.CancelledAt.AsTime(), told.At.AsTime())
		whileStopping, _ := s.subscriber(id)
		require.Equal(s, "enough", whileStopping.Expect().Reason)
		s.wait(id)
		s.Advance(time.Second)
		afterTheEnd, _ := s.subscriber(id)
		require.Equal(s, "enough", afterTheEnd.Expect().Reason)
		for _, probe := range []*testkit.Probe[*messages.Cancelled]{twice, left, dead, whileStopping, afterTheEnd} {
			probe.ExpectSilence(time.Second)
		}
	})
}

func TestNobodyHearsOfACancellationBeforeItIsCommitted(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, time.Hour))
		probe, _ := s.subscriber(id)
		s.Advance(5 * time.Second)
		s.Go(func() { s.cancel(id) })
		probe.ExpectSilence(400 * time.Millisecond)
		require.Equal(s, 1, s.Worker(0).Running())
		probe.Expect()
	}, testkit.Latency(time.Millisecond, time.Second))
}

func TestCancellingWorksAtAnyMoment(t *testing.T) {
	exploreSeeds(t, 60, func(s *scene) {
		id := s.submit(batch("first", 40, time.Millisecond), batch("second", 2, time.Hour, after("first")), batch("third", 1, 0, from("second")))
		s.Advance(time.Duration(s.Rand().Int64N(int64(80 * time.Millisecond))))
		require.Equal(s, cancelled, s.cancel(id).State)
		status := s.wait(id)
		require.Less(s, s.Elapsed(), time.Second)
		require.EqualValues(s, 42, status.Counts.Succeeded+status.Counts.Cancelled)
		require.Zero(s, s.Worker(0).Running()+s.Worker(1).Running())
	}, testkit.Workers(2))
}

func TestCancellingTenMillionJobsTakesAFewCommits(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", messages.MaxJobs, time.Hour))
		before := s.Commits()
		s.cancel(id)
		require.EqualValues(s, messages.MaxJobs, s.wait(id).Counts.Cancelled)
		require.Less(s, s.Commits()-before, 4)
	})
}

func TestACancellationIsFinalAcrossPartitionsAndLeaders(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("job", 1, time.Hour, retries(5)))
		worker := s.started(1).Worker
		worker.Partition()
		s.cancel(id)
		s.RestartLeader()
		require.Equal(s, cancelled, s.wait(id).State)
		worker.Reconnect()
		s.Advance(time.Minute)
		require.Zero(s, worker.Running())
		require.Len(s, s.ran, 1)
	}, testkit.Workers(2))
}

func TestAJobThatIsStillStoppingKeepsItsSlot(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{IgnoresTerm: true} }
		stubborn := s.submit(batch("stubborn", 1, time.Hour))
		s.submit(batch("next", 1, time.Second))
		s.Advance(time.Second)
		s.cancel(stubborn)
		require.InDelta(s, 11, s.started(2).at.Seconds(), 0.1)
	})
}

func TestDetectorsCancelAndSurviveTheLeader(t *testing.T) {
	explore(t, func(s *scene) {
		submit := func(d *messages.Detector) int64 {
			return s.submitWorkflow(&messages.Workflow{CancelWhen: d, Steps: []*messages.Step{batch("job", 1, time.Hour)}})
		}
		byFile := submit(&messages.Detector{File: "/STOP", Interval: dur(10 * time.Second)})
		byDeadline := submit(&messages.Detector{Deadline: dur(10 * time.Minute)})
		unpolled := submit(&messages.Detector{File: "/STOP", Deadline: dur(time.Minute), Interval: dur(0)})
		s.Advance(5 * time.Minute)
		s.RestartLeader()
		s.Advance(time.Second)
		s.Touch("/STOP")
		require.Equal(s, "the file /STOP appeared", s.wait(byFile).Reason)
		require.InDelta(s, 310, s.Elapsed().Seconds(), 0.1)
		require.Equal(s, "the deadline of 10m0s passed", s.wait(byDeadline).Reason)
		require.InDelta(s, 600, s.Elapsed().Seconds(), 0.1)
		s.succeeds(unpolled)

		s.retry(byDeadline)
		s.Advance(9 * time.Minute)
		require.Equal(s, running, s.status(byDeadline).State, "a retry starts the deadline anew")
	}, testkit.Workers(3))
}

func TestPollingRunsFromTheFirstSubscriberToTheLast(t *testing.T) {
	testkit.Explore(t, seeds.Count(5), func(sim *testkit.Sim) {
		var observer *actor.PID
		checks := 0
		sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			switch ctx.Message().(type) {
			case *actor.Started:
				rt := actors.Runtime{System: sim.System(), Clock: sim, Logger: hclog.NewNullLogger()}
				observer = ctx.Spawn(actor.PropsFromProducer(func() actor.Actor { return actors.NewObserver(rt, &messages.Detector{File: "/STOP"}) }))
			case *wire.Check:
				checks++
			}
		}))
		polls := func() int {
			sim.Settle()
			checks = 0
			sim.Advance(10 * time.Second)
			return checks
		}
		require.Zero(sim, polls())
		first, second := testkit.NewProbe[*messages.Cancelled](sim).PID(), testkit.NewProbe[*messages.Cancelled](sim).PID()
		sim.Send(observer, actors.Subscribe(first))
		sim.Send(observer, actors.Subscribe(second))
		require.Equal(sim, 10, polls())
		sim.Send(observer, actors.Unsubscribe(first))
		require.Equal(sim, 10, polls())
		sim.Stop(second)
		require.Zero(sim, polls())
	})
}

func TestAnObserverIsSpawnedOnlyForADetectorOrACancellation(t *testing.T) {
	explore(t, func(s *scene) {
		heard := 0
		s.observe(testkit.CancellationObserver, func(any) { heard++ })
		s.succeeds(s.submit(batch("plain", 1, time.Second)))
		id := s.submit(batch("long", 1, time.Hour))
		s.started(2)
		require.Zero(s, heard)
		s.cancel(id)
		require.Equal(s, cancelled, s.wait(id).State)
		require.Less(s, s.Elapsed(), time.Minute)
		require.NotZero(s, heard)
	})
}
