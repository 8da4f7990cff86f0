package feature_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

func TestACommandThatNamesItsSlotNeedsAWorkerThatSetsIt(t *testing.T) {
	for _, step := range []*messages.Step{
		{Shell: "serve --port 800$MUSTER_SLOT"},
		{Candidates: []*messages.Candidate{{Run: []string{"sh", "-c", "make -j ${MUSTER_CPUS}"}}}},
	} {
		require.Equal(t, []string{"slot_and_cpus"}, feature.NeededOnWorker(step))
	}
	require.Empty(t, feature.NeededOnWorker(&messages.Step{Shell: "echo $MUSTER_SLOT", Env: map[string]string{"MUSTER_SLOT": "1"}}))
}
