package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

func TestACandidateOverridesOnlyWhatItSets(t *testing.T) {
	step := compileStep(t, &messages.Step{
		Run:   echo,
		Needs: &messages.Needs{Memory: new(int64(64)), Where: map[string]string{"zone": "a", "os": "linux"}},
		Candidates: []*messages.Candidate{
			{},
			{Shell: "train", Needs: &messages.Needs{Cpus: new(0.0), Gpus: new(2.0), Where: map[string]string{"zone": "b"}}},
		},
	})
	plain, special := step.Candidates[0], step.Candidates[1]
	require.Equal(t, echo, plain.Typed)
	require.EqualExportedValues(t, &messages.Resources{MilliCpus: 1000, Memory: 64}, plain.Need.Resources)
	require.Equal(t, []plan.Label{{Key: "os", Value: "linux"}, {Key: "zone", Value: "a"}}, plain.Need.Where)
	require.Equal(t, []string{"sh", "-c", "train"}, special.Typed)
	require.EqualExportedValues(t, &messages.Resources{Memory: 64, MilliGpus: 2000}, special.Need.Resources)
	require.Equal(t, []plan.Label{{Key: "os", Value: "linux"}, {Key: "zone", Value: "b"}}, special.Need.Where)
}

func TestEqualSharesOfACPUFitInItAndNoneIsFree(t *testing.T) {
	milliCPUs := func(cpus float64) int64 {
		step := compileStep(t, &messages.Step{Function: "f", Needs: &messages.Needs{Cpus: &cpus}})
		return step.Candidates[0].Need.Resources.MilliCpus
	}
	for n := int64(1); n <= 1000; n++ {
		require.Equal(t, 1000/n, milliCPUs(1/float64(n)), "one part in %d", n)
		require.Equal(t, 1000+n, milliCPUs(float64(1000+n)/1000))
	}
	require.EqualValues(t, 1, milliCPUs(1e-9))
}

func TestStepsShareAClassOnlyIfTheirNeedsAreEqual(t *testing.T) {
	changes := []func(*messages.Step){
		func(s *messages.Step) { s.Needs.Cpus = new(2.0) },
		func(s *messages.Step) { s.Needs.Memory = new(int64(2)) },
		func(s *messages.Step) { s.Needs.Gpus = new(0.5) },
		func(s *messages.Step) { s.Needs.Where["a"] = "b c" },
		func(s *messages.Step) { s.Needs.Where["a b"] = "c" },
		func(s *messages.Step) { s.Run, s.Function = nil, "f" },
	}
	draw := func(t *rapid.T) *messages.Step {
		step := &messages.Step{Run: echo, Needs: &messages.Needs{Where: map[string]string{}}}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(changes)-1), 0, 2).Draw(t, "changes") {
			changes[i](step)
		}
		return step
	}
	rapid.Check(t, func(t *rapid.T) {
		steps := []*messages.Step{draw(t), draw(t), draw(t), draw(t)}
		for _, a := range steps {
			for _, b := range steps {
				renamed := proto.CloneOf(b)
				renamed.Name, renamed.Retries = "other", 3
				require.Equal(t, proto.Equal(a, b), compileStep(t, a).Class == compileStep(t, renamed).Class)
			}
		}
	})
}

func TestOnlyAGangsMasterTakesItsOverrides(t *testing.T) {
	step := compileStep(t, &messages.Step{Run: echo, Gang: &messages.Gang{Size: 3, Master: &messages.Candidate{Run: []string{"lead"}}}})
	require.EqualValues(t, 3, step.Jobs)
	require.EqualValues(t, 10, step.GangRestarts())
	for rank, want := range [][]string{{"lead"}, echo, echo} {
		require.Equal(t, want, step.Candidates[plan.CandidateOf(rank)].Typed)
	}
	require.Zero(t, compileStep(t, &messages.Step{Run: echo, Gang: &messages.Gang{Size: 1, Restarts: new(int32(0))}}).GangRestarts())
}
