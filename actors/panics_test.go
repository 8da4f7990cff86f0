package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

func TestAWorkflowThatMakesASharedActorPanicFailsAlone(t *testing.T) {
	triggers := map[testkit.ActorKind]func(message any, workflow int64) bool{
		testkit.Prorater: actors.Offers, testkit.Slave: actors.Orders, testkit.Journal: actors.Changes,
	}
	for kind, trigger := range triggers {
		t.Run(string(kind), func(t *testing.T) {
			explore(t, func(s *scene) {
				bystander := s.submit(batch("calm", 1, time.Minute))
				doomed := s.submit(batch("doomed", 1000, time.Second))
				s.PanicWhen(kind, func(message any) bool { return trigger(message, doomed) })
				s.RestartLeader()
				s.Advance(30 * time.Second)
				require.Contains(s, s.status(doomed).Reason, "panicked 3 times")
				require.Equal(s, 3, s.Panics())
				s.succeeds(bystander)
				require.Len(s, s.runsOf("calm"), 1)
			}, testkit.Workers(2))
		})
	}
}

func TestAWorkflowThatMakesPassesPanicIsFoundByTrial(t *testing.T) {
	explore(t, func(s *scene) {
		var ids []int64
		for range 7 {
			ids = append(ids, s.submit(batch("job", 10, 20*time.Second)))
		}
		s.Advance(time.Second)
		doomed, queued := ids[s.Rand().IntN(len(ids))], false
		s.PanicWhen(testkit.Prorater, func(message any) bool {
			panics := queued && actors.IsPass(message)
			queued = (queued || actors.Offers(message, doomed)) && !panics
			return panics
		})
		s.RestartLeader()
		s.Advance(3 * time.Second)
		require.Contains(s, s.why(ids[0]), "while the leader looks for the cause of a panic")
		s.Advance(time.Minute)
		require.Contains(s, s.status(doomed).Reason, "panicked 3 times")
		for _, id := range ids {
			if id != doomed {
				s.succeeds(id)
				for _, outcomes := range s.outcomes(id) {
					require.Equal(s, []string{"succeeded"}, outcomes)
				}
			}
		}
		require.LessOrEqual(s, s.Panics(), 8)
	}, testkit.Workers(8))
}

func TestAWorkerThatKeepsCausingPanicsIsTurnedAway(t *testing.T) {
	triggers := map[testkit.ActorKind]func(message any) bool{
		testkit.Slave: func(message any) bool {
			received, is := message.(*actors.Received)
			return is && received.Frame.(*wire.WorkerFrame).GetHello().GetInfo().GetName() == "w2"
		},
		testkit.Prorater: func(message any) bool {
			presence, is := message.(placement.Presence)
			return is && presence.Info.Name == "w2"
		},
	}
	for kind, trigger := range triggers {
		t.Run(string(kind), func(t *testing.T) {
			explore(t, func(s *scene) {
				id := s.submit(batch("job", 4, 30*time.Second))
				s.started(2)
				s.PanicWhen(kind, trigger)
				s.RestartLeader()
				s.Advance(time.Minute)
				require.ErrorContains(s, s.Worker(1).Err(), "panicked 3 times")
				s.succeeds(id)
				require.Equal(s, 3, s.Panics())
				require.Nil(s, s.worker("w2"))

				s.Heal()
				s.Advance(10 * time.Minute)
				s.Worker(1).Restart()
				s.Advance(time.Second)
				require.NotNil(s, s.worker("w2"))
			}, testkit.Workers(2))
		})
	}
}

func TestARequestThatKeepsCausingPanicsIsRefused(t *testing.T) {
	explore(t, func(s *scene) {
		bystander := s.submit(batch("calm", 1, time.Minute))
		s.PanicWhen(testkit.Journal, func(message any) bool { return actors.Submits(message) && s.Panics() < 100 })
		_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{batch("doomed", 1, 0)}}})
		require.ErrorContains(s, err, "this request is refused")
		require.Equal(s, 3, s.Panics())
		s.Heal()
		s.succeeds(s.submit(batch("other", 1, 0)))
		s.succeeds(bystander)
	})
}

func TestALeaderWhosePanicsHaveNoCauseToBeFoundGivesUp(t *testing.T) {
	for _, kind := range []testkit.ActorKind{testkit.Prorater, testkit.Journal, testkit.LifecycleManager} {
		t.Run(string(kind), func(t *testing.T) {
			explore(t, func(s *scene) {
				id := s.submit(batch("job", 2, time.Minute))
				s.started(1)
				s.PanicWhen(kind, actors.IsRoutine)
				s.RestartLeader()
				s.Advance(5 * time.Minute)
				require.Equal(s, 13, s.Panics())
				_, err := messages.Call(s.Context(), s.Pool, &messages.CancelRequest{Workflow: ref(id)})
				require.ErrorContains(s, err, "the leader has given up")
				require.Equal(s, running, s.status(id).State, "no workflow is blamed, and reads go on")

				s.Heal()
				s.succeeds(id)
				require.Len(s, s.ran, 2)
			})
		})
	}
}

func TestASubmitThatKeepsCausingPanicsDoesNotTakeItsListWithIt(t *testing.T) {
	for _, kind := range []testkit.ActorKind{testkit.Admission, testkit.Journal} {
		t.Run(string(kind), func(t *testing.T) {
			explore(t, func(s *scene) {
				s.PanicWhen(kind, func(message any) bool { return actors.SubmitsNamed(message, "doomed") })
				many := call(s, &messages.SubmitManyRequest{Submits: []*messages.SubmitRequest{oneJob("a"), oneJob("doomed"), oneJob("b")}})
				require.Contains(s, many.Answers[1].Refusal.GetMessage(), "this request is refused")
				require.LessOrEqual(s, s.Panics(), 4)
				s.succeeds(many.Answers[0].Response.Id)
				s.succeeds(many.Answers[2].Response.Id)
				require.Len(s, s.ran, 2)
			})
		})
	}
}

func TestAForgetThatKeepsCausingPanicsIsRefused(t *testing.T) {
	triggers := map[testkit.ActorKind]func(message any) bool{testkit.Retention: actors.IsCall, testkit.Journal: actors.Removes}
	for kind, trigger := range triggers {
		t.Run(string(kind), func(t *testing.T) {
			explore(t, func(s *scene) {
				id := s.submit(batch("job", 1, time.Second))
				s.succeeds(id)
				s.PanicWhen(kind, trigger)
				require.ErrorContains(s, s.forget(id), "this request is refused")
				require.Equal(s, 3, s.Panics())
				require.False(s, s.forgotten(id))
				s.succeeds(s.submit(batch("other", 1, time.Second)))
			})
		})
	}
}

func TestAPanicOverOneMessageOfAListIsBlamedOnThatOne(t *testing.T) {
	reason, blamed := actors.BlamedFor("a bug", "the catalog", "a list that waited for it", "one submit")
	require.Equal(t, "a bug", reason)
	require.Equal(t, "one submit", blamed)
	_, blamed = actors.BlamedFor("a bug", "a list")
	require.Equal(t, "a list", blamed)
}
