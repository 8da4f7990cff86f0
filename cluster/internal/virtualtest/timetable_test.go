package virtualtest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

func TestAScheduleNeedsEveryServerAndOutlastsItsLeader(t *testing.T) {
	Run(t, func(w *World) {
		w.Cluster(3)
		leader, followers := w.Leader()
		add := func() error {
			work := cluster.NewWorkflow("")
			work.Bash("true")
			_, err := work.Schedule(w.Ctx, followers[1].Node, "often", "@every 10s", cluster.AllowOverlap())
			return err
		}
		for _, lacking := range []string{feature.Schedules, "bash"} {
			followers[0].restartWithout(lacking)
			require.ErrorContains(t, add(), "lacks "+lacking)
		}
		require.Equal(t, "muster format 1", leader.format())
		followers[0].restartWithout()
		require.NoError(t, add())
		require.Equal(t, "muster format 2", leader.format())

		time.Sleep(20 * time.Second)
		leader.Stop()
		time.Sleep(30 * time.Second)
		list, err := messages.Call(w.Ctx, followers[1].Node, &messages.ListWorkflowsRequest{})
		require.NoError(t, err)
		require.GreaterOrEqual(t, len(list.Workflows), 4)
		for i, earlier := range list.Workflows[1:] {
			require.Equal(t, earlier.DueAt.Seconds+10, list.Workflows[i].DueAt.Seconds)
		}
	})
}
