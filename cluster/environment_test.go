//go:build unix

package cluster_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

func TestExpandedVariablesFindTheProgramAndNeverAToken(t *testing.T) {
	tools := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(tools, "own-tool"), []byte("#!/bin/sh\nprintenv SEEN\n"), 0o755))
	t.Setenv("TOOLS", tools)
	t.Setenv("SECRET", open(t, serverConfig()).token(t, "client"))
	ctx := testContext(t)
	node, err := cluster.Open(ctx, cluster.Config{Worker: smallWorker("w")})
	require.NoError(t, err)
	defer func() { require.NoError(t, node.Close()) }()
	seen := func(value string) (string, error) {
		w := cluster.NewWorkflow("tool")
		output := w.Command([]string{"own-tool"}, cluster.ExpandedEnv("PATH", "$TOOLS:$PATH"), cluster.ExpandedEnv("SEEN", value)).Output()
		run, err := w.Submit(ctx, node)
		if err != nil {
			return "", err
		}
		return output.Result(ctx, run)
	}

	got, err := seen("${SECRET:-withheld} in slot $MUSTER_SLOT")
	require.NoError(t, err)
	require.Equal(t, "withheld in slot 1\n", got)
	_, err = seen("$SECRET")
	require.ErrorContains(t, err, "$SECRET is not set for jobs")
	_, err = seen("$(date)")
	require.ErrorContains(t, err, "write $$")
}
