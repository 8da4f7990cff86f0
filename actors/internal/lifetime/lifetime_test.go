package lifetime

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALongLifeLeavesTheUsualGraceAndAShortOneKeepsThreeQuarters(t *testing.T) {
	long := Limit(time.Hour)
	require.Equal(t, time.Hour-13*time.Second, long.Working())
	require.Equal(t, usualGrace, long.LastKill()-long.Working())

	short := Limit(4 * time.Second)
	require.InDelta(t, 3, short.Working().Seconds(), 1e-6)
	require.IsIncreasing(t, []time.Duration{short.Working(), short.LastKill(), short.Exit(), 4 * time.Second})
}

func TestOnlyAKillAfterBeyondTheUsualAddsToWhatAJobNeeds(t *testing.T) {
	require.Zero(t, Needed(0, usualGrace))
	require.Equal(t, time.Hour, Needed(time.Hour, 0))
	require.Equal(t, time.Hour+50*time.Second, Needed(time.Hour, time.Minute))
}
