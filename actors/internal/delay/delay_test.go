package delay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/messages"
)

var noon = time.Date(2030, time.May, 1, 12, 0, 0, 0, time.UTC)

func TestTheLaterOfTwoStartsApplies(t *testing.T) {
	for at, want := range map[time.Duration]time.Duration{-time.Hour: time.Minute, time.Hour: time.Hour} {
		start, delayed := StartOf(&messages.Workflow{StartIn: durationpb.New(time.Minute), StartAt: timestamppb.New(noon.Add(at))}, noon)
		require.True(t, delayed)
		require.Equal(t, want, start.Sub(noon))
	}
}

func TestPortionsFollowEachOtherUntilTheWindowIsFullAndThenAsWorkflowsEndOrTimePasses(t *testing.T) {
	var pace Pace
	for id := range int64(Window) {
		if id%Portion == 0 {
			require.Zero(t, pace.Wait(noon))
		}
		pace.Woke(id, noon)
	}
	require.Equal(t, Interval, pace.Wait(noon))
	require.Zero(t, pace.Wait(noon.Add(Interval)))

	require.False(t, pace.Ended(Window), "a workflow that was never dormant makes no room")
	for id := range int64(Portion) {
		require.Equal(t, id == Portion-1, pace.Ended(id))
	}
	require.Zero(t, pace.Wait(noon))
}
