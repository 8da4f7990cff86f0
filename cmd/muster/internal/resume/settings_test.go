package resume

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func withMemory(sizes ...int64) *messages.Workflow {
	workflow := &messages.Workflow{}
	for _, size := range sizes {
		workflow.Steps = append(workflow.Steps, &messages.Step{Needs: &messages.Needs{Memory: &size}})
	}
	return workflow
}

func TestChangedNeedsApplyOnlyWhereOneOverrideGivesWhatWasAsked(t *testing.T) {
	failed := &messages.StepStatus{Name: "failed", State: messages.State_STATE_FAILED, Counts: &messages.Counts{Failed: 1}}
	skipped := &messages.StepStatus{Name: "skipped", State: messages.State_STATE_SKIPPED, Counts: &messages.Counts{Skipped: 1}}
	for name, c := range map[string]struct {
		second   *messages.StepStatus
		given    *messages.Workflow
		override int64
		notes    int
	}{
		"nothing changed":            {skipped, withMemory(1, 1), 0, 0},
		"the failed step changed":    {skipped, withMemory(2, 1), 2, 0},
		"a later step changed":       {skipped, withMemory(1, 2), 0, 1},
		"both failed steps changed":  {failed, withMemory(2, 2), 2, 0},
		"one of two failed, changed": {failed, withMemory(2, 1), 0, 1},
	} {
		stored, steps := withMemory(1, 1), []*messages.StepStatus{failed, c.second}
		require.Equal(t, c.override, changeNeeds(stored, c.given, steps).GetMemory(), name)
		require.Len(t, ignoredSettings(&messages.GetWorkflowResponse{Spec: stored, Steps: steps}, c.given), c.notes, name)
	}
}
