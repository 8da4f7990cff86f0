package actors_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestCancellingOnlyWhatWaitsLetsTheRunningJobsFinish(t *testing.T) {
	exploreSeeds(t, 3, func(s *scene) {
		id := s.submit(batch("slow", 10, time.Minute))
		s.Advance(10 * time.Second)
		request := &messages.CancelJobsRequest{Workflow: ref(id), Jobs: &messages.JobSelection{}, OnlyWaiting: true}
		response, err := messages.Call(s.Context(), s.Pool, request)
		require.NoError(s, err)
		require.EqualValues(s, 8, response.Cancelled)
		require.EqualExportedValues(s, &messages.Counts{Succeeded: 2, Cancelled: 8}, s.wait(id).Counts)
		require.Len(s, s.ran, 2)
	}, testkit.Like(testkit.Machine{CPUs: 2}))
}
