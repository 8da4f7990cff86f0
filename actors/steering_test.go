package actors_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func (s *scene) set(id int64, step string, change *messages.Change) []string {
	return call(s, &messages.SetRequest{Workflow: ref(id), Step: step, Change: change}).Warnings
}

func knob(value string) map[string]string { return map[string]string{"KNOB": value} }

func withKnob(value string) func(*messages.Step) {
	return func(s *messages.Step) { s.Env = knob(value) }
}

// knobs gives what each command that has started was given.
func (s *scene) knobs() (values []string) {
	for _, r := range s.ran {
		values = append(values, knobOf(r))
	}
	return values
}

func knobOf(r run) string {
	for _, entry := range r.Env {
		if value, found := strings.CutPrefix(entry, "KNOB="); found {
			return value
		}
	}
	return ""
}

var twoCores = testkit.Machines(testkit.Machine{Name: "w", CPUs: 2})

func TestAPausedWorkflowStartsNothingWhileItsRunningJobsFinish(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if len(s.ran) == 1 {
				return testkit.Exit{Code: 1}
			}
			return testkit.Exit{}
		}
		id := s.submit(batch("a", 4, time.Minute, retries(1)), batch("b", 1, time.Second, after("a")))
		s.started(2)
		require.True(s, s.pause(id, true).Paused)
		s.RestartLeader()
		s.Advance(5 * time.Minute)
		status := s.status(id)
		require.Equal(s, running, status.State)
		require.True(s, proto.Equal(&messages.Counts{Succeeded: 1, Waiting: 4}, status.Counts), status.Counts)
		require.Contains(s, s.why(id), "is paused")
		require.Empty(s, call(s, &messages.GetDemandRequest{}).Demands)
		s.retry(id)
		s.succeeds(s.submit(batch("other", 1, time.Second)))
		require.Len(s, s.ran, 3)

		s.pause(id, false)
		s.succeeds(id)
		require.False(s, s.pause(id, true).Paused, "a workflow that has ended stays as it is")
	}, twoCores)
}

func TestAPauseRecallsTheJobsThatWereSentAhead(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("quick", 300, 5*time.Millisecond))
		s.started(100)
		s.pause(id, true)
		before := len(s.ran)
		s.Advance(time.Minute)
		require.LessOrEqual(s, len(s.ran), before+2, "only a start that crosses the recall may happen")
		s.pause(id, false)
		s.succeeds(id)
		require.Len(s, s.ran, 300)
	}, twoCores)
}

func TestAWorkerThatWasCutOffIsNotSentWhatAPauseRecalled(t *testing.T) {
	exploreSeeds(t, 10, func(s *scene) {
		w := s.AddWorker(testkit.Machine{CPUs: 1})
		s.succeeds(s.submit(batch("warm", 1, time.Second)))
		w.Partition()
		id := s.submit(batch("late", 1, time.Second))
		s.Advance(100 * time.Millisecond)
		s.pause(id, true)
		s.RestartLeader()
		w.Reconnect()
		s.Advance(time.Minute)
		require.Empty(s, s.runsOf("late"))
		s.pause(id, false)
		s.succeeds(id)
	}, testkit.Workers(0))
}

func TestCancellingEndsAPauseAndDeadlinesGoOn(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submitWorkflow(&messages.Workflow{Steps: []*messages.Step{batch("a", 3, time.Second)}, CancelWhen: &messages.Detector{Deadline: dur(time.Minute)}})
		s.pause(id, true)
		status := s.wait(id)
		require.Equal(s, cancelled, status.State)
		require.False(s, status.Paused)
		s.retry(id)
		s.succeeds(id)
	}, twoCores)
}

func TestADormantWorkflowCanBePausedAndChanged(t *testing.T) {
	exploreSeeds(t, 2, func(s *scene) {
		id := s.submitWorkflow(&messages.Workflow{Steps: []*messages.Step{batch("a", 1, time.Second)}, StartIn: dur(10 * time.Minute)})
		s.set(id, "", &messages.Change{Env: knob("b")})
		s.pause(id, true)
		s.pause(id, false)
		s.Advance(time.Minute)
		s.pause(id, true)
		s.Advance(10 * time.Minute)
		require.Empty(s, s.ran)
		s.pause(id, false)
		s.succeeds(id)
		require.Equal(s, []string{"b"}, s.knobs())
	}, twoCores)
}

func TestAPausedGangGivesUpItsPlacesAndRecoversLater(t *testing.T) {
	explore(t, func(s *scene) {
		workers := []*testkit.Worker{s.AddWorker(testkit.Machine{CPUs: 1}), s.AddWorker(testkit.Machine{CPUs: 1})}
		id := s.submit(batch("gang", 1, time.Minute, withKnob("a"), func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} }))
		s.started(2)
		s.pause(id, true)
		s.set(id, "gang", &messages.Change{Env: knob("b")})
		workers[0].Restart()
		s.Advance(time.Minute)
		require.Len(s, s.ran, 2)
		require.Zero(s, s.worker(workers[1].Name()).Used.GetMilliCpus())
		s.pause(id, false)
		s.succeeds(id)
		require.Equal(s, []string{"a", "a", "b", "b"}, s.knobs())
	}, testkit.Workers(0))
}

func TestAStagedJobIsReusedByTheVariablesThatItRanWith(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			return testkit.Exit{Writes: &testkit.Writes{fmt.Sprint("out", c.Index): "made"}}
		}
		staged := func(value string) int64 {
			step := batch("a", 5, time.Minute, withKnob(value))
			step.Outputs = []*messages.Output{{Path: "out{}"}}
			return s.submitWorkflow(&messages.Workflow{Stage: true, Steps: []*messages.Step{step}})
		}
		id := staged("a")
		s.started(2)
		s.set(id, "", &messages.Change{Env: knob("b")})
		s.succeeds(id)
		require.EqualValues(s, 2, s.wait(staged("a")).Reused)
	}, twoCores)
}

func TestRunningJobsKeepTheirSettingsUnderANewLeader(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("a", 3, 2*time.Minute, withKnob("a")))
		s.started(2)
		s.set(id, "", &messages.Change{Env: knob("b"), Timeout: dur(time.Second), Needs: cpus(2)})
		s.RestartLeader()
		s.wait(id)
		require.Equal(s, [][]string{{"succeeded"}, {"succeeded"}, {"timed_out"}}, s.outcomes(id))
		require.Equal(s, []string{"a", "a", "b"}, s.knobs())
	}, twoCores)
}

func TestAChangeLeavesOtherSubmitsOfTheSameStepAlone(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		request := &messages.SubmitRequest{Key: "k", Workflow: &messages.Workflow{Steps: []*messages.Step{batch("a", 1, time.Second, withKnob("a"), needs(cpus(3)))}}}
		id := call(s, request).Id
		require.Len(s, s.set(id, "a", &messages.Change{Needs: cpus(4), Env: knob("b")}), 1, "no worker has four cores")
		require.Empty(s, s.set(id, "a", &messages.Change{Needs: cpus(1)}))
		s.succeeds(id)
		require.Equal(s, id, call(s, request).Id)
		s.AddWorker(testkit.Machine{CPUs: 3})
		s.succeeds(s.submitWorkflow(request.Workflow))
		require.Equal(s, []string{"b", "a"}, s.knobs())
	}, twoCores)
}

func TestMaxParallelCanBeLoweredBelowWhatRunsAndRaisedAgain(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("quick", 600, 5*time.Millisecond))
		s.started(100)
		s.set(id, "", &messages.Change{MaxParallel: new(int32(1))})
		startsIn100ms := func() int {
			s.Advance(50 * time.Millisecond)
			before := len(s.ran)
			s.Advance(100 * time.Millisecond)
			return len(s.ran) - before
		}
		require.LessOrEqual(s, startsIn100ms(), 21)
		s.set(id, "", &messages.Change{MaxParallel: new(int32(0))})
		require.Greater(s, startsIn100ms(), 21)
		s.succeeds(id)
	}, testkit.Machines(testkit.Machine{CPUs: 4}))
}

func TestRetriesCountWhatAJobHasAlreadyUsed(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Code: 1} }
		for _, c := range []struct{ before, after, attempts int32 }{{1, 3, 4}, {9, 0, 2}} {
			s.ran = nil
			id := s.submit(batch("a", 1, time.Minute, retries(c.before)))
			s.started(2)
			s.set(id, "", &messages.Change{Retries: &c.after})
			s.wait(id)
			require.Len(s, s.ran, int(c.attempts))
		}
	}, twoCores)
}

func TestAChangeKeepsAWorkflowsTurnInOrder(t *testing.T) {
	explore(t, func(s *scene) {
		first := s.submit(batch("first", 4, time.Minute))
		second := s.submit(batch("second", 1, time.Minute))
		s.set(first, "", &messages.Change{Retries: new(int32(1))})
		s.succeeds(second)
		require.Equal(s, "second", s.ran[4].Step)
	}, testkit.Machines(testkit.Machine{CPUs: 1}), testkit.Settings(&messages.Settings{Share: messages.Share_SHARE_FIFO}))
}

func TestAnUpdateKeepsJobsByTheVariablesThatTheyRanWith(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("a", 5, time.Minute, withKnob("a")))
		s.started(2)
		s.set(id, "", &messages.Change{Env: knob("b")})
		s.succeeds(id)
		for _, c := range []struct {
			knob string
			kept int64
		}{{"a", 2}, {"b", 3}} {
			update := s.submitWorkflow(&messages.Workflow{Updates: id, Steps: []*messages.Step{batch("a", 5, time.Minute, withKnob(c.knob))}})
			require.Equal(s, c.kept, s.wait(update).Reused)
		}
	}, twoCores)
}

func TestChangesThatCannotBeMadeAreRefused(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		gang := batch("gang", 1, time.Minute, func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} })
		id := s.submit(gang, &messages.Step{Name: "f", Function: "f"})
		refused := func(step string, change *messages.Change, words string) {
			_, err := messages.Call(s.Context(), s.Pool, &messages.SetRequest{Workflow: ref(id), Step: step, Change: change})
			require.ErrorContains(s, err, words)
		}
		refused("", nil, "the change is empty")
		refused("", &messages.Change{Needs: &messages.Needs{}}, "the change is empty")
		refused("typo", &messages.Change{Env: knob("a")}, `no step "typo"`)
		refused("f", &messages.Change{Env: knob("a")}, "is a function")
		refused("gang", &messages.Change{MaxParallel: new(int32(1))}, "is a gang")
		refused("gang", &messages.Change{Weight: new(2.0)}, "without a step")
		refused("", &messages.Change{Weight: new(0.0)}, "the weight is 0")
		refused("", &messages.Change{Retries: new(int32(-1))}, "retries is -1")
		refused("", &messages.Change{Timeout: dur(-time.Second)}, "the timeout must be")
		refused("", &messages.Change{Env: knob("a"), ExpandedEnv: knob("b")}, "KNOB")
		require.Nil(s, call(s, &messages.GetWorkflowRequest{Workflow: ref(id), WithSpec: true}).SubmittedSpec)
		s.cancel(id)
		s.wait(id)
		refused("", &messages.Change{Env: knob("a")}, "has ended")
	}, twoCores)
}
