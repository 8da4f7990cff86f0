package actors

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// unreadStore is for work that takes a view, and reads nothing from it.
type unreadStore struct{ Store }

func (unreadStore) View(read func(View) error) error { return read(nil) }

func TestAStagedSuccessFailsUnlessItsOutputsAreTheJobsOwn(t *testing.T) {
	compiled, err := plan.Compile(&messages.Workflow{Stage: true, Steps: []*messages.Step{{
		Run: []string{"make"}, Outputs: []*messages.Output{{Path: "{}.out"}},
		Each: &messages.Each{Sources: []*messages.Source{{Values: []string{"a", "b"}}}},
	}}})
	require.NoError(t, err)
	s := &slave{deps: &dependencies{LeaderConfig: LeaderConfig{Store: unreadStore{}}}}
	result := &wire.Result{
		Outcome: messages.Outcome_OUTCOME_SUCCEEDED, Outputs: []*messages.StagedFile{{Path: "a.out", Hash: make([]byte, len(wire.Hash{}))}},
	}
	check := func(index int64) *wire.Result {
		return s.checkFiles(&holding{Attempt: &progress.Attempt{Step: compiled.Steps[0], Index: index}}, result)
	}
	require.Same(t, result, check(1))
	require.Equal(t, messages.Outcome_OUTCOME_FAILED, check(2).Outcome)
	require.Contains(t, check(2).Error, `"b.out" is missing`)
}
