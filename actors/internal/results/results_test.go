package results

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAResultThatContradictsItselfFailsItsAttempt(t *testing.T) {
	const succeeded = messages.Outcome_OUTCOME_SUCCEEDED
	valid := &wire.Result{Outcome: succeeded, Reused: true, Made: make([]byte, wire.MadeBytes)}
	require.Same(t, valid, Check(valid))
	for _, result := range []*wire.Result{
		{Outcome: succeeded, Made: make([]byte, 1<<20)},
		{Outcome: succeeded, Reused: true, ExitCode: new(int32(0))},
		{Outcome: succeeded, Reused: true, LogBytes: 1},
		{Outcome: messages.Outcome_OUTCOME_FAILED, Reused: true},
	} {
		checked := Check(result)
		require.Equal(t, messages.Outcome_OUTCOME_FAILED, checked.Outcome)
		require.Contains(t, checked.Error, "which is not valid")
		require.False(t, checked.Reused)
	}
}
