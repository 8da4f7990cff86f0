// Package bench measures how fast Muster runs jobs that do nothing, with default settings: every
// commit is synced and every connection uses TLS.
package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/muster/muster/cluster"
)

// warmUp jobs run before the clock starts.
const warmUp = 20

// Result is one measurement.
type Result struct {
	Peer      string  `json:"peer"`
	Version   string  `json:"version"`
	Workload  string  `json:"workload"`
	N         int     `json:"n"`
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"per_second"`
	// Durable is false if the state was on a file system in memory.
	Durable bool `json:"durable"`
}

// Run times a workload of size n in a temporary directory.
func Run(ctx context.Context, name string, n, servers int) (result Result, err error) {
	dir, err := os.MkdirTemp("", "muster-bench-")
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	var took time.Duration
	if isPipeline(name) {
		took, err = timePipeline(ctx, dir, name, n)
	} else {
		took, err = timeJobs(ctx, dir, name, n, servers)
	}
	if err != nil {
		return result, err
	}
	usage, err := disk.UsageWithContext(ctx, dir)
	if err != nil {
		return result, err
	}
	seconds := took.Seconds()
	return Result{
		Peer: "muster", Workload: name, N: n, Seconds: math.Round(seconds*1000) / 1000, PerSecond: math.Round(float64(n)/seconds*10) / 10,
		Durable: !slices.Contains([]string{"tmpfs", "ramfs"}, usage.Fstype),
	}, nil
}

// timeJobs times n jobs of a workload, from the submit to the last result seen.
func timeJobs(ctx context.Context, dir, name string, n, servers int) (took time.Duration, err error) {
	var client cluster.Client
	var stop func() error
	switch name {
	case "commands", "resident":
		client, stop, err = startPrivate(ctx, dir)
	case "rounds":
		client, stop, err = startCluster(ctx, dir, servers, 4)
	default:
		client, stop, err = startCluster(ctx, dir, servers, 1)
	}
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, stop()) }()

	work := workloads[name]
	if err := work(ctx, client, warmUp); err != nil {
		return 0, fmt.Errorf("warming up: %w", err)
	}
	start := time.Now()
	err = work(ctx, client, n)
	return time.Since(start), err
}
