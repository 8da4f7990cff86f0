package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASaturatedCPUMakesNoWorkerLookDead(t *testing.T) {
	n, spinners := newNode(t), min(16*runtime.NumCPU(), 256)
	half := fmt.Sprint(spinners/2 + 1)
	n.serve("--cpus", half, "--heartbeat-interval", "500ms", "--heartbeat-timeout", "4s")
	n.spawn("worker", "--name", "joined", "--cpus", half, "--join", n.token("worker"))

	dir := t.TempDir()
	spin := fmt.Sprintf(`cd '%s'; : > "spins-$MUSTER_INDEX"; until [ -e enough ]; do :; done`, dir)
	n.must("submit", "--name", "spin", "--array", fmt.Sprint("1-", spinners), "sh", "-c", spin)
	n.eventually("every job spins", func() bool {
		all, _ := filepath.Glob(filepath.Join(dir, "spins-*"))
		return len(all) == spinners
	})
	// Work is still placed, and this takes two heartbeat timeouts.
	n.must("run", "sleep", "8")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "enough"), nil, 0o600))
	n.must("wait", "spin")

	require.Equal(t, spinners, strings.Count(n.must("jobs", "spin", "--json"), `"number":`), "a job ran again")
	require.NotContains(t, n.logged(), "went offline")
}
