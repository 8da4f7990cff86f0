// Package simulation says how long a workflow would take on a pool, by running Muster's own leader and
// workers in the testkit. No command is run: each job takes its step's estimate, and succeeds.
package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

const (
	// ampleMemory is what a worker has if nothing is said: as much as any job may ask for.
	ampleMemory = 1 << 56
	// maxStrikes ends a simulation whose workers are never up for long enough, all at once, for a gang.
	maxStrikes = 100_000
)

// Pool is the pool to simulate, and what goes wrong in it.
type Pool struct {
	Workers int
	Machine testkit.Machine
	Seed    uint64
	// FailEvery is the mean time between crashes in the whole pool, or zero for none. A worker is back after DownFor.
	FailEvery, DownFor time.Duration
	// Network is how long a frame takes on average, and Disk a commit.
	Network, Disk time.Duration
}

// Outcome is what came of one simulation.
type Outcome struct {
	Status               *messages.WorkflowStatus
	Attempts, Crashes    int64
	Makespan, LowerBound time.Duration
	TraceHash            string
	Workers              []string
	// Timeline is filled only if it was asked for.
	Timeline []timeline.Attempt
}

// Run simulates a workload to its end. A workflow that fails there is an outcome, not an error.
func (p Pool) Run(work *Workload, withTimeline bool) (*Outcome, error) {
	p.Machine.Memory = cmp.Or(p.Machine.Memory, ampleMemory)
	outcome := &Outcome{LowerBound: p.lowerBound(work.workflow)}
	var refused error
	err := testkit.Run(p.Seed, func(sim *testkit.Sim) {
		sim.Budget(testkit.Forever, math.MaxInt64)
		pool := sim.Cluster(testkit.Workers(p.Workers), testkit.Like(p.Machine), testkit.Latency(p.Network, p.Disk),
			testkit.Settings(p.settings(work)), testkit.SkipJobChecks())
		for _, worker := range pool.Workers() {
			outcome.Workers = append(outcome.Workers, worker.Name())
		}
		refused = p.play(sim, pool, work, outcome)
		if refused == nil {
			refused = outcome.countAttempts(sim.Context(), pool, withTimeline)
		}
	})
	if err = cmp.Or(err, refused); err != nil {
		return nil, err
	}
	return outcome, nil
}

// countAttempts reads the attempts of the workflow, which has ended.
func (o *Outcome) countAttempts(ctx context.Context, pool *testkit.Pool, withTimeline bool) error {
	for job, err := range pages.Jobs(ctx, pool, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: o.Status.Id}}) {
		if err != nil {
			return err
		}
		o.Attempts += int64(len(job.Attempts))
		if withTimeline {
			o.Timeline = append(o.Timeline, timeline.Attempts(job)...)
		}
	}
	return nil
}

// settings makes heartbeats rare when they decide nothing, because they are most of the cost of a long simulation. They
// are needed to detect crashes, and a gang waits for them before it judges a member's exit.
func (p Pool) settings(work *Workload) *messages.Settings {
	if p.FailEvery > 0 || slices.ContainsFunc(work.workflow.Steps, func(step *messages.Step) bool { return step.Gang != nil }) {
		return nil
	}
	return &messages.Settings{HeartbeatInterval: durationpb.New(10 * time.Minute), HeartbeatTimeout: durationpb.New(time.Hour)}
}

func (p Pool) play(sim *testkit.Sim, pool *testkit.Pool, work *Workload, outcome *Outcome) error {
	sim.Settle()
	start := sim.Elapsed()
	submitted, err := cluster.Submit(sim.Context(), pool, &messages.SubmitRequest{Workflow: work.workflow, Key: "simulation"})
	if err != nil {
		return work.locate(err)
	}
	if len(submitted.Warnings) > 0 {
		return exit.Usage.Errorf("this pool can never finish the workflow:\n  %s\nDescribe another with --workers, --cpus, --memory, --gpus and --label.",
			strings.Join(submitted.Warnings, "\n  "))
	}
	ctx := sim.Context()
	if p.FailEvery > 0 {
		ctx = p.crashWorkers(sim, pool, &outcome.Crashes)
	}
	request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: submitted.Id}}
	err = cluster.Watch(ctx, pool, request, nil, func(response *messages.WatchResponse) error {
		outcome.Status = response.Status
		return nil
	})
	if errors.Is(err, errTooManyStrikes) {
		return fmt.Errorf("the workflow has not ended after %d crashes; raise --fail-every or lower --down-for", maxStrikes)
	}
	// Use the workflow's recorded end, because a watcher hears of changes in batches and so may hear of the end late.
	outcome.Makespan, outcome.TraceHash = outcome.Status.GetEndedAt().AsTime().Sub(sim.Now())+sim.Elapsed()-start, sim.TraceHash()
	return err
}
