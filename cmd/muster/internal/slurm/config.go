package slurm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/target"
)

// MaxAllocations is the most allocations of one pool.
const MaxAllocations = 10_000

// overhead is about how much of an allocation its worker takes to join, and to hand its jobs back.
const overhead = 15 * time.Second

// Config describes a pool.
type Config struct {
	// Max is the most allocations, queued and running together, and Time how long each lasts.
	Max  int
	Time time.Duration
	// IdleTimeout is how long a worker waits for a job before it ends.
	IdleTimeout time.Duration
	// Interval is the least time between two looks at Slurm's queue.
	Interval    time.Duration
	SbatchFlags []string

	// Program is the path of muster on the nodes.
	Program string
	// WorkerFlags are given to each worker, and Worker is what they set.
	WorkerFlags []string
	Worker      cluster.WorkerConfig
	// Cluster tells the cluster from all others.
	Cluster string
	// Token reads the workers' token. It is called before each submission, so a token that has been replaced is picked up.
	Token func() (string, error)
	// SharedDir is an absolute path that the nodes can see. The pool makes a folder in it.
	SharedDir string
	Logger    hclog.Logger
}

// Check finds the mistakes that take neither the cluster nor Slurm to find.
func (c *Config) Check() error {
	if slices.ContainsFunc(slices.Concat(c.SbatchFlags, c.WorkerFlags), target.HoldsToken) {
		return errors.New("a flag holds a token, which Slurm would show to other users; give the workers' token with --join FILE")
	}
	_, err := parseFlags(c.SbatchFlags)
	return err
}

// name is the job name of the pool's allocations. It is equal for pools of one cluster whose allocations are alike, so
// Slurm's queue is all that a pool needs to go on after a restart.
func (c *Config) name() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q", c.Cluster, c.Time, c.SbatchFlags, c.WorkerFlags))
	return fmt.Sprintf("muster-%x", sum[:6])
}

// shape gives what is known of an allocation before its first worker has joined. The Config must have been checked.
func (c *Config) shape() shape {
	flags, _ := parseFlags(c.SbatchFlags)
	s := flags.shape()
	s.time = c.Time - min(overhead, c.Time/4)
	s.labels = map[string]string{poolLabel: c.name()}
	maps.Copy(s.labels, c.Worker.Labels)
	if c.Worker.CPUs > 0 {
		s.cpus = thousandths(c.Worker.CPUs)
		s.allCPUs = s.cpus
	}
	if c.Worker.Memory > 0 {
		s.memory = c.Worker.Memory
	}
	if c.Worker.GPUIDs != nil {
		s.gpus = whole * int64(len(c.Worker.GPUIDs))
	}
	if c.Worker.Slots > 0 {
		s.slots = int64(c.Worker.Slots)
	}
	return s
}

// submission gives the script and the flags for sbatch. Slurm counts whole minutes, so the worker keeps the exact time.
func (c *Config) submission(f *folder) (script string, flags []string) {
	worker := slices.Concat(
		[]string{c.Program, "worker", "--join=" + f.tokenPath(), "--idle-timeout=" + c.IdleTimeout.String(), "--time-limit=" + c.Time.String()},
		c.WorkerFlags, []string{"--label=" + poolLabel + "=" + c.name()})
	minutes := (c.Time-1)/time.Minute + 1
	return batchScript(worker), append([]string{fmt.Sprintf("--time=%d", minutes), "--output=" + f.outputPattern()}, c.SbatchFlags...)
}
