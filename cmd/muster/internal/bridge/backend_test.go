package bridge

import (
	"io"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

// On a mount that hides locks, the reason is all that tells the user which file to delete after a crash.
func TestTheRefusalOfADirectoryInUseKeepsItsReason(t *testing.T) {
	config := cluster.Config{Dir: t.TempDir(), Logger: hclog.NewNullLogger(), NoWorker: true, NoSocket: true}
	holder, err := cluster.Open(t.Context(), config)
	require.NoError(t, err)
	defer func() { require.NoError(t, holder.Close()) }()
	_, reason := cluster.Inspect(config.Dir)
	require.ErrorIs(t, reason, cluster.ErrLocked)

	synctest.Test(t, func(t *testing.T) {
		b := &bridge{out: frameWriter{out: io.Discard}}
		_, err := b.awaitDirectory(t.Context(), config)
		require.ErrorContains(t, err, reason.Error())
		require.ErrorContains(t, err, "`muster node`")
	})
}
