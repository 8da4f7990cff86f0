package actors_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestAPanicInAnyActorLosesAndRestartsNoJob(t *testing.T) {
	kinds := []testkit.ActorKind{
		testkit.LifecycleManager, testkit.Slave, testkit.Workflow, testkit.Job, testkit.CancellationObserver, testkit.Prorater, testkit.Journal,
		testkit.Admission, testkit.Retention, "worker",
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			exploreSeeds(t, 25, func(s *scene) {
				id := s.submitWorkflow(&messages.Workflow{
					Steps:      []*messages.Step{batch("first", 20, time.Second), batch("second", 10, time.Second, after("first"))},
					CancelWhen: &messages.Detector{File: "never"},
				})
				for range s.Rand().IntN(600) {
					if !s.Step() {
						s.Advance(time.Millisecond)
					}
				}
				if kind == "worker" {
					s.Worker(0).Panic()
				} else {
					s.Panic(kind)
				}
				s.succeeds(id)
				require.Equal(s, 1, s.Panics())
				require.Len(s, s.ran, 30)
			}, testkit.Workers(3))
		})
	}
}

func TestAWorkflowThatKeepsPanickingFailsAlone(t *testing.T) {
	explore(t, func(s *scene) {
		bystander := s.submit(batch("calm", 1, 10*time.Minute))
		s.Advance(time.Second)
		id := s.submitWorkflow(&messages.Workflow{Steps: []*messages.Step{batch("doomed", 1000, time.Second)}})
		for i := 1; i <= 3; i++ {
			// Of the Jobs, only the doomed workflow's get messages.
			s.Advance(3 * time.Second)
			s.Panic(testkit.Job)
			s.Await("the panic", func() bool { return s.Panics() == i })
		}
		status := s.wait(id)
		require.Equal(s, failed, status.State)
		require.Contains(s, status.Reason, "panicked 3 times")
		s.succeeds(bystander)
		require.Len(s, s.runsOf("calm"), 1)
		s.retry(id)
		s.succeeds(id)
	}, testkit.Workers(2))
}

func TestFaultsAroundACommitLoseAndRepeatNothing(t *testing.T) {
	faults := map[string]func(*scene){
		"failures": func(s *scene) { s.FailCommits(3) },
		"before":   func(s *scene) { s.CrashBeforeCommit() },
		"after":    func(s *scene) { s.CrashAfterCommit() },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			exploreSeeds(t, 10, func(s *scene) {
				fault(s)
				id := s.submit(batch("job", 10, time.Second))
				require.Len(s, call(s, &messages.ListWorkflowsRequest{}).Workflows, 1)
				s.Advance(2500 * time.Millisecond)
				fault(s)
				s.succeeds(id)
				require.Len(s, s.ran, 10)
			}, testkit.Workers(2))
		})
	}
}

func TestAResultAndTheNextPlacementShareACommit(t *testing.T) {
	explore(t, func(s *scene) {
		steps := []*messages.Step{batch("0", 1, time.Second)}
		for i := 1; i < 50; i++ {
			steps = append(steps, batch(fmt.Sprint(i), 1, time.Second, after(fmt.Sprint(i-1))))
		}
		s.Advance(time.Second)
		before := s.Commits()
		s.succeeds(s.submit(steps...))
		require.Equal(s, 51, s.Commits()-before)
	})
}
