//go:build unix

package server

import (
	"os"
	"path/filepath"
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
	usersOwn := filepath.Join(config.Dir, "logs", "workflow-1.log")
	require.NoError(t, os.WriteFile(usersOwn, nil, 0o600))

	_, err = Open(t.Context(), config)
	require.ErrorContains(t, err, state.Path(config.Dir)+" is missing")
	require.ErrorContains(t, err, "remove "+old.Pattern()+" ")
	require.NoDirExists(t, state.Path(config.Dir))

	named, err := filepath.Glob(old.Pattern())
	require.NoError(t, err)
	for _, file := range named {
		require.NoError(t, os.RemoveAll(file))
	}
	require.FileExists(t, usersOwn)
	s, err := Open(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, s.Close())
}
