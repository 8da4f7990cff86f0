package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/machine"
	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

const (
	defaultSlots = 2048
	maxCPUs      = 1_000_000
)

// WorkerConfig describes a worker.
type WorkerConfig struct {
	// Token is the text of a worker.token or a server.token, and Servers replaces the addresses in it. A node's own
	// worker needs neither.
	Token   string
	Servers []string
	// Dial, if set, connects to a server in place of TCP. TLS and the token still apply.
	Dial func(ctx context.Context, address string) (net.Conn, error)

	// Name must be unique among the running workers. One that restarts under its name has its old jobs requeued at once.
	// If it is empty the worker gets a unique name, and the cluster forgets the worker when it has gone.
	Name string
	// CPUs, Memory (in bytes) and GPUIDs are detected, within a container's limits, where they are zero or nil. An empty
	// GPUIDs that is not nil means no GPUs. In a Slurm allocation, [Work] and [StartWorker] take them from what Slurm gave.
	CPUs   float64
	Memory int64
	GPUIDs []string
	// Slots is the most jobs that run at once, however little they need. The default is 2,048.
	Slots  int
	Labels map[string]string
	// Funcs are the functions and detectors that it runs. No two may have the same name.
	Funcs []Handler
	// Middleware wraps every call of a function. The first is outermost.
	Middleware []Middleware
	// Commands lets the worker run commands, as this process's user. The program must have called [Main].
	Commands bool

	// Address is the host at which other workers reach this one. The default is its own end of its link to the leader.
	Address string
	// Spool is a directory for up to 1 GiB of output while the worker is cut off, beyond the 32 MiB kept in memory. More
	// than that is dropped, and the log says so.
	Spool string
	// CacheDir holds the files and the folders of staged jobs. Workers may share one, and nothing else in it is touched. The
	// default is "muster" in [os.UserCacheDir], or else a folder in [os.TempDir].
	CacheDir string
	// CacheSize is the most bytes of files that are kept there, beside the folders of running jobs. A job whose inputs take
	// more goes to another worker. The default is 10 GiB or a quarter of the free space, and grows for larger inputs.
	CacheSize int64
	// MaxFetches is the most staged jobs that download their inputs at once. The default is 4.
	MaxFetches int
	// IdleTimeout, unless it is zero, ends the worker once it has had no job for so long. A job counts until its result is committed.
	IdleTimeout time.Duration
	// TimeLimit, unless it is zero, is the time within which the worker hands its jobs back and ends. It takes no job whose
	// [Estimate] is longer than it has left. The end of a Slurm allocation is a time limit too.
	// A node's own worker can have neither of these.
	TimeLimit time.Duration
	// Logger defaults to the node's, or to silence.
	Logger hclog.Logger
}

func (c WorkerConfig) check() error {
	switch {
	case c.CPUs != 0 && !(c.CPUs >= 0.001 && c.CPUs <= maxCPUs):
		return invalid("a worker has from 0.001 to %d cpus, not %v", maxCPUs, c.CPUs)
	case c.Memory < 0:
		return invalid("a worker's memory cannot be negative")
	case c.Slots < 0 || c.Slots > messages.MaxSlots:
		return invalid("a worker has from 1 to %d slots, not %d", messages.MaxSlots, c.Slots)
	case c.IdleTimeout < 0 || c.TimeLimit < 0:
		return invalid("a worker's idle timeout and time limit cannot be negative; leave them at zero for none")
	case c.CacheSize < 0:
		return invalid("the size of a worker's cache cannot be negative")
	case c.MaxFetches < 0 || c.MaxFetches > messages.MaxFetches:
		return invalid("a worker has from 1 to %d fetches at once, not %d", messages.MaxFetches, c.MaxFetches)
	case len(c.Name) > messages.MaxName:
		return invalid("a worker's name has at most %d bytes", messages.MaxName)
	case slices.Contains(c.GPUIDs, ""):
		return invalid("a GPU's id cannot be empty")
	}
	for key, value := range c.Labels {
		if key == "" || max(len(key), len(value)) > messages.MaxName {
			return invalid("the label %.40q needs a key, and has at most %d bytes in its key and in its value", key+"="+value, messages.MaxName)
		}
	}
	return nil
}

// describe is what the worker will say of itself.
func (c WorkerConfig) describe(ctx context.Context, logger hclog.Logger) (*messages.WorkerInfo, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.CPUs == 0 || c.Memory == 0 || c.GPUIDs == nil {
		found, err := machine.Detect(ctx)
		if err != nil {
			return nil, err
		}
		// Under a quota of less than a core, a job with the default needs must still run.
		c.CPUs, c.Memory = cmp.Or(c.CPUs, max(1, found.CPUs)), cmp.Or(c.Memory, found.Memory)
		if c.GPUIDs == nil {
			c.GPUIDs = found.GPUs
			if found.GPUWarning != "" {
				logger.Warn("GPUs may be missing, or not the ones meant", "cause", found.GPUWarning)
			}
		}
	}
	return &messages.WorkerInfo{
		Name: cmp.Or(c.Name, uniqueName()), Ephemeral: c.Name == "", Instance: rand.Uint64() | 1,
		Capacity: &messages.Resources{
			MilliCpus: int64(math.Round(c.CPUs * 1000)), Memory: c.Memory,
			MilliGpus: 1000 * int64(len(c.GPUIDs)), GpuIds: slices.Clone(c.GPUIDs),
		},
		Slots: int32(cmp.Or(c.Slots, defaultSlots)), Labels: maps.Clone(c.Labels), Commands: c.Commands, Address: c.Address,
		Features: workerFeatures(),
	}, nil
}

// workerFeatures leaves out what this system cannot do, so that such jobs go to other workers.
func workerFeatures() []string {
	var lacking []string
	if !process.CanLimitMemory() {
		lacking = append(lacking, feature.MemoryLimits)
	}
	if !process.CanConnect {
		lacking = append(lacking, feature.Resident)
	}
	return feature.Missing(feature.OfWorker(), lacking)
}

func uniqueName() string {
	host, _ := os.Hostname()
	name := fmt.Sprintf("%.200s", cmp.Or(host, "worker"))
	if allocation, found := machine.FindAllocation(os.Getenv); found {
		name += fmt.Sprintf("-slurm%.20s", allocation.JobID)
	}
	return fmt.Sprintf("%s-%010x", name, rand.Uint64()>>24)
}
