package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

var (
	oldMachine = testkit.Machine{Name: "old", CPUs: 4, Lacks: []string{"expanded_env", "linger", "runs", "stage"}}
	newMachine = testkit.Machine{Name: "new"}
)

func lingers(s *messages.Step) { s.Linger = dur(time.Second) }

func workersOf(runs []run) map[string]bool {
	names := map[string]bool{}
	for _, r := range runs {
		names[r.Worker.Name()] = true
	}
	return names
}

func TestAJobGoesOnlyToAWorkerThatHasItsFeatures(t *testing.T) {
	explore(t, func(s *scene) {
		// Jobs this short are also sent ahead, and the two steps differ in nothing but the feature.
		s.succeeds(s.submit(batch("plain", 100, time.Millisecond), batch("lingering", 100, time.Millisecond, lingers)))
		require.Equal(s, map[string]bool{"new": true}, workersOf(s.runsOf("lingering")))
		require.True(s, workersOf(s.runsOf("plain"))["old"])
	}, testkit.Machines(oldMachine, newMachine))
}

func TestAStepWaitsForAWorkerWithItsFeaturesAndSaysWhichToUpgrade(t *testing.T) {
	explore(t, func(s *scene) {
		s.Advance(time.Second)
		const reason = `needs the feature linger, which no worker that could run it has; upgrade Muster on worker "old"`
		large := batch("large", 1, time.Second, lingers, needs(cpus(4)))
		response := call(s, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{large}}})
		require.Equal(s, []string{`step "large" ` + reason}, response.Warnings)
		s.RestartLeader()
		s.Advance(5 * time.Second)
		require.Equal(s, reason, s.why(response.Id))
		require.Empty(s, s.ran)

		s.AddWorker(testkit.Machine{Name: "upgraded", CPUs: 4})
		s.succeeds(response.Id)
	}, testkit.Machines(oldMachine, newMachine))
}

func TestWhyAdvisesAnUpgradeOnlyWhereItWouldHelp(t *testing.T) {
	explore(t, func(s *scene) {
		s.Advance(time.Second)
		const advice = `; it needs the feature linger, so upgrade Muster on worker "old" to let it run there`
		huge := s.submit(batch("huge", 1, time.Second, lingers, needs(cpus(8))))
		require.Equal(s, "needs 8 cpus; the largest of 2 workers has 4", s.why(huge))

		queued := s.submit(batch("queued", 2, time.Minute, lingers))
		s.Advance(time.Second)
		require.Equal(s, "needs 1 cpu; of 1 worker that could run it: 1 busy"+advice, s.why(queued))

		gang := s.submit(&messages.Step{Name: "gang", Run: []string{"gang"}, Linger: dur(0), Gang: &messages.Gang{Size: 2}})
		s.Advance(time.Second)
		require.Contains(s, s.why(gang), "could hold 1, and it holds no place meanwhile"+advice)
		s.AddWorker(testkit.Machine{Name: "upgraded", CPUs: 2})
		s.succeeds(gang)
		require.False(s, workersOf(s.ran)["old"])
	}, testkit.Machines(oldMachine, newMachine))
}
