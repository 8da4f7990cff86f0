package cluster

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/machine"
)

// withinAllocation fills in what is unset from the Slurm allocation in which this process runs, if there is one. It also
// gives the time by which the worker must have ended, which is zero if there is none.
func (c WorkerConfig) withinAllocation(ctx context.Context, logger hclog.Logger) (_ WorkerConfig, end time.Time) {
	if c.TimeLimit > 0 {
		end = time.Now().Add(c.TimeLimit)
	}
	allocation, found := machine.FindAllocation(os.Getenv)
	if !found {
		return c, end
	}
	c.CPUs = cmp.Or(c.CPUs, allocation.CPUs)
	c.Memory = cmp.Or(c.Memory, allocation.Memory)
	if c.GPUIDs == nil && !allocation.HasGPUs {
		c.GPUIDs = []string{}
	}
	slurmsEnd, err := allocation.End(ctx)
	if err != nil && end.IsZero() {
		logger.Warn("cannot tell when the Slurm allocation ends, so jobs will be stopped only by its TERM; give a time limit", "cause", err)
	}
	if end.IsZero() || !slurmsEnd.IsZero() && slurmsEnd.Before(end) {
		end = slurmsEnd
	}
	return c, end
}
