package tally_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/tally"
	"github.com/muster/muster/messages"
)

func TestTotalsOutlastARetryAndARebuild(t *testing.T) {
	var counted tally.Tally
	waiting, failed := &messages.Counts{Waiting: 3}, &messages.Counts{Succeeded: 1, Failed: 2}
	revived := &messages.Counts{Succeeded: 1, Waiting: 2}
	counted.StartBuild()
	counted.Adopt(waiting)
	counted.Move(waiting, failed)
	counted.Move(failed, revived)
	counted.StartBuild()
	counted.Adopt(revived)

	got := counted.Read()
	require.EqualExportedValues(t, &messages.Counts{Waiting: 2, Succeeded: 1, Failed: 2}, got.Jobs)
	require.EqualExportedValues(t, &messages.Counts{Running: 1}, got.Workflows)
	require.EqualValues(t, 1, got.Rebuilds)
}
