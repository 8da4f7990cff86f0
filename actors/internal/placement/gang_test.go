package placement

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

func spreadGang(t *testing.T, size int32, cpus float64) *plan.Step {
	step := &messages.Step{Run: []string{"train"}, Needs: &messages.Needs{Cpus: &cpus}, Gang: &messages.Gang{Size: size, Spread: true}}
	compiled, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{step}})
	require.NoError(t, err)
	return compiled.Steps[0]
}

func TestARecoveringGangPassesTheHoldsOfAYoungerOneThatWaitsForItsPlaces(t *testing.T) {
	now := time.Unix(0, 0)
	p := New(Settings{MaxTransfers: 100}, rand.New(rand.NewPCG(1, 1)), 0)
	for _, name := range []string{"a", "b", "c"} {
		info := &messages.WorkerInfo{Name: name, Commands: true, Slots: 8, Capacity: &messages.Resources{MilliCpus: 2000}}
		p.SetWorker(Presence{Info: info, Online: true, Linked: true, Accepting: true, Quality: 1})
	}
	older, younger := spreadGang(t, 2, 1), spreadGang(t, 3, 2)
	p.Apply(Update{Workflow: 1, Offers: []Offer{{Step: older}}})
	members := p.Pass(now).Grants
	require.Len(t, members, 2)

	p.Apply(Update{Workflow: 2, Offers: []Offer{{Step: younger}}})
	p.gangs[0].grievance = holdThreshold
	require.Empty(t, p.Pass(now).Grants)
	require.Len(t, p.gangs[0].holds, 3)

	p.Apply(Update{
		Workflow: 1, Offers: []Offer{{Step: older}},
		Releases: []Release{{Attempt: members[0].Attempt, Keep: true}, {Attempt: members[1].Attempt}},
	})
	again := p.Pass(now).Grants
	require.Len(t, again, 2)
	require.EqualValues(t, 1, again[0].Workflow)
}
