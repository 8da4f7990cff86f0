package dashboard

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

func TestTheLatestFinishesBeforeAQuietEndAreFoundWithoutReadingTheRest(t *testing.T) {
	const busyVersions, perVersion, limit = 10_000, 100, 2000
	for _, quiet := range []int64{0, 130, 2600, 50_000} {
		status := &messages.WorkflowStatus{Version: busyVersions + quiet, Counts: &messages.Counts{Succeeded: busyVersions * perVersion}}
		sent := 0
		watch := clientFunc(func(_ context.Context, request proto.Message, receive func(proto.Message) error) error {
			asked := request.(*messages.WatchRequest)
			response := &messages.WatchResponse{Status: status, Version: asked.AfterVersion}
			for ; response.Version < status.Version && len(response.Jobs) < int(asked.EnoughJobs); response.Version++ {
				for i := int64(1); i <= perVersion && response.Version < busyVersions; i++ {
					response.Jobs = append(response.Jobs, &messages.Job{Index: response.Version*perVersion + i})
				}
			}
			sent += len(response.Jobs)
			return receive(response)
		})
		found, err := finishes{watch, status}.around(t.Context(), time.Time{}, limit)
		require.NoError(t, err)
		require.Greater(t, len(found.before), limit/2, quiet)
		require.EqualValues(t, busyVersions*perVersion, found.before[len(found.before)-1].Index, quiet)
		require.Less(t, sent, 8*limit, quiet)
	}
}
