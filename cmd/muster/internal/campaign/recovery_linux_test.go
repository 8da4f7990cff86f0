package campaign

import (
	"path/filepath"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// checkRecovery sees that, with every fault healed, a submit succeeds and every server catches up. It stops the servers.
func (c *checker) checkRecovery(n *network) {
	const key = "after the faults"
	_, err := runToSuccess(c.ctx, c.client, key, &messages.Step{Run: []string{"true"}})
	require.NoError(c, err, "a submit after the faults")

	assert.EventuallyWithT(c, func(t *assert.CollectT) {
		response, err := messages.Call(c.ctx, c.client, &messages.ListServersRequest{})
		require.NoError(t, err)
		assert.Len(t, response.Servers, 3)
		for _, server := range response.Servers {
			assert.True(t, server.GetReady() && server.Lag != nil && server.GetLag() == 0 && server.DiskError == "", "%v", server)
		}
	}, hangLimit, 100*time.Millisecond, "a server has not caught up")

	// What the leader says of the others may be wrong too, so each directory is read by itself.
	for _, h := range n.hosts {
		if !h.server {
			continue
		}
		require.True(c, h.alive(), "%s has exited by itself; see its log", h.name)
		h.signal(syscall.SIGTERM)
		require.Eventually(c, func() bool { return !h.alive() }, hangLimit, 20*time.Millisecond, "%s ignores SIGTERM", h.name)
		archive, err := cluster.Inspect(filepath.Join(n.dir, h.name))
		require.NoError(c, err)
		stored, err := messages.Call(c.ctx, archive, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Key: key}})
		assert.Equal(c, messages.State_STATE_SUCCEEDED, stored.GetStatus().GetState(), "%s lacks the last workflow: %v", h.name, err)
		require.NoError(c, archive.Close())
	}
}
