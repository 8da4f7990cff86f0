package machine

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnAllocationIsWhatSlurmGaveThisProcess(t *testing.T) {
	const inside = "SLURM_JOB_ID=7 SLURMD_NODENAME=n1 "
	for variables, want := range map[string]Allocation{
		"": {},
		// The shell of salloc, on a login node.
		"SLURM_JOB_ID=7 SLURM_MEM_PER_NODE=2048":                                   {},
		inside + "SLURM_CPUS_ON_NODE=3 SLURM_MEM_PER_NODE=2048 SLURM_GTIDS=0":      {JobID: "7", CPUs: 3, Memory: 2 << 30},
		inside + "SLURM_CPUS_ON_NODE=4 SLURM_MEM_PER_CPU=100":                      {JobID: "7", CPUs: 4, Memory: 400 << 20},
		inside + "SLURM_CPUS_ON_NODE=4 SLURM_MEM_PER_NODE=2048 SLURM_GTIDS=0,1":    {JobID: "7", CPUs: 2, Memory: 1 << 30},
		inside + "SLURM_CPUS_ON_NODE=8 CUDA_VISIBLE_DEVICES=2,3":                   {JobID: "7", CPUs: 8, HasGPUs: true},
		inside + "SLURM_CPUS_ON_NODE=-1 SLURM_MEM_PER_NODE=1e30 SLURM_GTIDS=0,1,2": {JobID: "7"},
	} {
		env := map[string]string{}
		for _, variable := range strings.Fields(variables) {
			name, value, _ := strings.Cut(variable, "=")
			env[name] = value
		}
		got, found := FindAllocation(func(name string) string { return env[name] })
		require.Equal(t, want, got, variables)
		require.Equal(t, want.JobID != "", found, variables)
	}
}

func TestTheEndOfAnAllocationIsThatOfItsOwnLine(t *testing.T) {
	end, err := parseEnd("71 1798622000\n7 1798622284\n", "7")
	require.NoError(t, err)
	require.Equal(t, time.Unix(1798622284, 0), end)

	end, err = parseEnd("7 NONE\n", "7")
	require.NoError(t, err)
	require.Zero(t, end)

	_, err = parseEnd("7 N/A\n", "7")
	require.ErrorContains(t, err, "no end for job 7")
}
