package difference

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

func of(steps ...*messages.Step) *messages.Workflow { return &messages.Workflow{Steps: steps} }

func TestDifferencesAreNamedWithTheirNumbers(t *testing.T) {
	stored := of(&messages.Step{Function: "f", Retries: 2})
	for want, given := range map[string]*messages.Workflow{
		"retries (2, now 5)": of(&messages.Step{Function: "f", Retries: 5}),
		"cpus (unset, now 0) and timeout (unset, now 1m0s)": of(&messages.Step{
			Function: "f", Retries: 2, Needs: &messages.Needs{Cpus: new(0.0)}, Timeout: durationpb.New(time.Minute),
		}),
		"the number of steps (1, now 2)":            of(stored.Steps[0], stored.Steps[0]),
		"cancel_when.file":                          {Steps: stored.Steps, CancelWhen: &messages.Detector{File: "stop"}, Meta: map[string]string{"a": "b"}},
		"name, function, input, the items and more": of(&messages.Step{Name: "n", Function: "g", Input: "1", Each: &messages.Each{}}),
	} {
		require.Equal(t, want, Describe(stored, given))
	}
}

func TestTextIsNotShownAndStepsAreNamed(t *testing.T) {
	stored := of(&messages.Step{Name: "a", Env: map[string]string{"PASSWORD": "old"}}, &messages.Step{Shell: "x"})
	given := of(&messages.Step{Name: "a", Env: map[string]string{"PASSWORD": "new"}}, &messages.Step{Shell: "y"})
	require.Equal(t, `env of step "a" and shell of step 2`, Describe(stored, given))
}
