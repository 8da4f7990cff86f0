//go:build unix

package server

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/logs"
	"github.com/muster/muster/cluster/internal/state"
)

func TestLogsWithoutTheirStateStartNoNewCluster(t *testing.T) {
	config := privateConfig(t)
	old, err := logs.Open(config.Dir, logs.Config{})
	require.NoError(t, err)
	require.NoError(t, old.Append(1, 1, 0, false, []byte("another job's output")))
	require.NoError(t, old.Close())

	_, err = Open(t.Context(), config)
	require.ErrorContains(t, err, state.Path(config.Dir)+" is missing")
	require.ErrorContains(t, err, "move "+old.Path()+" away")
	require.NoDirExists(t, state.Path(config.Dir))

	require.NoError(t, os.RemoveAll(old.Path()))
	s, err := Open(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, s.Close())
}
