package slurm

import (
	"fmt"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// The labels by which a pool knows its workers, and their allocations.
const (
	poolLabel = "slurm-pool"
	jobLabel  = "slurm-job"
)

// batchScript runs the worker's command line on each node of an allocation. A single node needs no srun, which spares the
// controller a step and leaves the jobs free to call srun themselves. The workers of several nodes end one by one.
//
// sbatch reads no directives after the first command, so that command holds nothing of the user's.
func batchScript(worker []string) string {
	return fmt.Sprintf(`#!/bin/sh
set -u
set -- %s "--label=%s=$SLURM_JOB_ID"
if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
	exec srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 \
		--whole --overlap --cpu-bind=none --mpi=none --kill-on-bad-exit=0 --wait=0 --export=ALL "$@"
fi
exec "$@"
`, terminal.ShellLine(worker...), jobLabel)
}
