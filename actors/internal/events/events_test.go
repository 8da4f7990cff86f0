package events_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/events"
	"github.com/muster/muster/messages"
)

// heard listens to a workflow, or to all, while tell runs, and reads nothing until that is over.
func heard(t *testing.T, workflow int64, tell func(*events.Listeners)) (jobs, dropped int64) {
	var listeners events.Listeners
	over := errors.New("over")
	wait := func(news <-chan struct{}) error {
		require.True(t, listeners.Any())
		tell(&listeners)
		listeners.Close(over)
		<-news
		return nil
	}
	err := listeners.Stream(&messages.EventsRequest{Workflow: workflow}, wait, func(response proto.Message) error {
		sent := response.(*messages.EventsResponse)
		jobs += int64(len(sent.Jobs))
		dropped += sent.Dropped
		return nil
	})
	require.ErrorIs(t, err, over)
	require.False(t, listeners.Any())
	return jobs, dropped
}

func jobEvents(n int) *messages.EventsResponse {
	return &messages.EventsResponse{Jobs: slices.Repeat([]*messages.JobEvent{{}}, n)}
}

func TestAListenerHearsOnlyItsWorkflow(t *testing.T) {
	for workflow, want := range map[int64]int64{0: 7, 1: 2, 3: 0} {
		jobs, _ := heard(t, workflow, func(listeners *events.Listeners) {
			listeners.Tell(0, jobEvents(1))
			listeners.Tell(1, jobEvents(2))
			listeners.Tell(2, jobEvents(4))
		})
		require.Equal(t, want, jobs, workflow)
	}
}

func TestASlowListenerIsToldHowManyEventsItMissed(t *testing.T) {
	jobs, dropped := heard(t, 0, func(listeners *events.Listeners) {
		for range 100 {
			listeners.Tell(1, jobEvents(1024))
		}
	})
	require.EqualValues(t, 64*1024, jobs)
	require.EqualValues(t, 36*1024, dropped)
}
