package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// squeueTimeout allows for a busy controller.
const squeueTimeout = 20 * time.Second

// Allocation is what Slurm has given this process on this machine.
type Allocation struct {
	JobID string
	// CPUs and Memory, in bytes, are zero where Slurm does not say.
	CPUs   float64
	Memory int64
	// HasGPUs says that CUDA_VISIBLE_DEVICES names its GPUs. Otherwise those of the machine are for other people's jobs.
	HasGPUs bool
}

// FindAllocation reads Slurm's variables. It finds nothing in the shell that salloc opens on a login node, which has a job's
// id but is not part of the job.
func FindAllocation(getenv func(string) string) (a Allocation, found bool) {
	a.JobID = getenv("SLURM_JOB_ID")
	if a.JobID == "" || getenv("SLURMD_NODENAME") == "" {
		return Allocation{}, false
	}
	number := func(name string) float64 {
		n, err := strconv.ParseUint(getenv(name), 10, 31)
		if err != nil {
			return 0
		}
		return float64(n)
	}
	// The variables count the whole node's part, and srun may have started several workers on it.
	tasks := float64(strings.Count(getenv("SLURM_GTIDS"), ",") + 1)
	a.CPUs = number("SLURM_CPUS_ON_NODE") / tasks
	mebibytes := number("SLURM_MEM_PER_NODE") / tasks
	if mebibytes == 0 {
		mebibytes = number("SLURM_MEM_PER_CPU") * a.CPUs
	}
	a.Memory = int64(mebibytes * (1 << 20))
	a.HasGPUs = getenv("CUDA_VISIBLE_DEVICES") != ""
	return a, true
}

// End finds out when Slurm will end the allocation. It gives the zero time if there is no limit.
func (a Allocation) End(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, squeueTimeout)
	defer cancel()
	// Only newer releases of Slurm have the end in a variable, and that is out of date once the limit has been changed.
	cmd := exec.CommandContext(ctx, "squeue", "--noheader", "--jobs", a.JobID, "--format", "%A %e")
	// The user's defaults for squeue, such as SQUEUE_PARTITION, could leave this job out of the listing.
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SQUEUE_") })
	cmd.Env = append(env, "SLURM_TIME_FORMAT=%s")
	cmd.WaitDelay = time.Second
	listing, err := cmd.Output()
	if err == nil {
		return parseEnd(string(listing), a.JobID)
	}
	if seconds, unset := strconv.ParseInt(os.Getenv("SLURM_JOB_END_TIME"), 10, 64); unset == nil && seconds > 0 {
		return time.Unix(seconds, 0), nil
	}
	if failed, ran := errors.AsType[*exec.ExitError](err); ran {
		return time.Time{}, fmt.Errorf("squeue failed (%w): %.300s", err, strings.TrimSpace(string(failed.Stderr)))
	}
	return time.Time{}, err
}

// parseEnd reads lines of a job's id and its end. There are several for the id of an array.
func parseEnd(listing, jobID string) (time.Time, error) {
	for line := range strings.Lines(listing) {
		end, found := strings.CutPrefix(strings.TrimSpace(line), jobID+" ")
		if found && end == "NONE" {
			return time.Time{}, nil
		}
		if seconds, err := strconv.ParseInt(end, 10, 64); found && err == nil {
			return time.Unix(seconds, 0), nil
		}
	}
	return time.Time{}, fmt.Errorf("squeue gave no end for job %s: %.100q", jobID, listing)
}
