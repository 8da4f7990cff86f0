//go:build unix

package slurm

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAProgramThatHangsIsGivenUp(t *testing.T) {
	_, err := programs{patience: 10 * time.Millisecond}.run(t.Context(), "", "sleep", "600")
	require.EqualError(t, err, "sleep did not answer within 10ms")
}

func TestSlurmIsGivenNoTokenAndNoFilter(t *testing.T) {
	kept := []string{"PATH=/bin", "SBATCH_ACCOUNT=lab", "SLURM_CONF=/etc/slurm.conf"}
	dropped := []string{"MUSTER_TOKEN=x", "MINE=muster1/client/a:1/00/00", "SQUEUE_PARTITION=gpu", "SLURM_JOB_ID=7", "SLURM_MEM_PER_NODE=1"}
	require.Equal(t, kept, environment(append(dropped, kept...)))
}

func TestAnOddAnswerOfSqueueIsNoEmptyQueue(t *testing.T) {
	listings, err := parseListings("CLUSTER: a\n7|PENDING|2|ReqNodeNotAvail, a|b\n")
	require.NoError(t, err)
	require.Equal(t, []listing{{7, statePending, 2, "ReqNodeNotAvail, a|b"}}, listings)
	_, err = parseListings("The scheduler is down for maintenance.\n")
	require.ErrorContains(t, err, "maintenance")
}

func TestTheFolderIsPrivateAndStaysSmall(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.Chmod(path, 0o755))
	f, err := openFolder(path)
	require.NoError(t, err)
	defer f.close()
	require.NoError(t, f.putToken("secret"))
	for _, path := range []string{f.path, f.tokenPath()} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Zero(t, info.Mode()&0o077)
	}

	for id := range int64(keptOutputs + 2) {
		require.NoError(t, os.WriteFile(f.outputPath(id+1), []byte("\x1b[2J muster1/worker/a:1/00/00\n"), 0o600))
	}
	f.tidy(func(id int64) bool { return id == 1 })
	require.Equal(t, `\x1b[2J [a token]`, f.lastOutput(1))
	require.NoFileExists(t, f.outputPath(2))
	require.FileExists(t, f.outputPath(3))
}
