package backoff_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/backoff"
	"github.com/muster/muster/messages"
)

func TestWaitsDoubleAndSpreadOverTheirRange(t *testing.T) {
	policy := &messages.RetryDelay{First: durationpb.New(10 * time.Second), Max: durationpb.New(90 * time.Second)}
	for nth, bounds := range map[int32][2]float64{1: {10, 15}, 2: {20, 30}, 3: {40, 60}, 4: {60, 90}, messages.MaxRetries: {60, 90}} {
		var waits []float64
		for attempt := range uint64(200) {
			waits = append(waits, backoff.After(policy, nil, nth, 1<<30+attempt).Seconds())
		}
		margin := (bounds[1] - bounds[0]) / 20
		require.InDelta(t, bounds[0]+margin, slices.Min(waits), margin, "failure %d", nth)
		require.InDelta(t, bounds[1]-margin, slices.Max(waits), margin, "failure %d", nth)
	}
}

func TestADelayWithoutAMaxIsExact(t *testing.T) {
	require.Equal(t, time.Minute, backoff.After(&messages.RetryDelay{First: durationpb.New(time.Minute)}, nil, 7, 1))
	require.Zero(t, backoff.After(nil, nil, 7, 1))
}

func TestANamedDelayIsKeptInRange(t *testing.T) {
	require.Equal(t, backoff.Longest, backoff.After(nil, new(int64(math.MaxInt64)), 1, 1))
	require.Zero(t, backoff.After(&messages.RetryDelay{First: durationpb.New(time.Minute)}, new(int64(-1)), 1, 1))
}
