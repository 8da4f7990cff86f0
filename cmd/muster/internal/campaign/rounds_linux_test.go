package campaign

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// roundPause leaves the cores to the cluster, and keeps a store that refuses at once from being flooded with submits.
const roundPause = 500 * time.Millisecond

// sideLoads run beside the main load. Each uses one feature round after round, and checks its promises in every round. Their
// jobs need no core, so that they do not wait for those of the main load.
type sideLoads struct {
	t      *testing.T
	client cluster.Client
	dir    string
	seed   uint64
	seen   *tally
	// workflows counts those that the loads know to have been made.
	workflows atomic.Int64
	stopping  chan struct{}
	running   sync.WaitGroup
}

// round is one use of a feature. Its error is a broken promise, unless it is [isWornOut].
type round func(ctx context.Context, random *rand.Rand) error

// isWornOut reports whether a workflow failed because a job lost its worker too often, which the promises allow.
func isWornOut(err error) bool {
	failure, failed := errors.AsType[*cluster.Failure](err)
	return failed && strings.Contains(failure.Reason, "lost its worker")
}

// start repeats each round until endRounds is called, or until it has found a broken promise.
func (s *sideLoads) start(ctx context.Context, rounds ...round) {
	s.stopping = make(chan struct{})
	for i, round := range rounds {
		random := rand.New(rand.NewPCG(s.seed, uint64(i)+100))
		s.running.Go(func() {
			for {
				select {
				case <-s.stopping:
					return
				case <-time.After(roundPause):
				}
				if err := round(ctx, random); !isWornOut(err) && !assert.NoError(s.t, err, "at %s", time.Now().Format(time.StampMilli)) {
					return
				}
			}
		})
	}
}

// endRounds lets no more rounds begin.
func (s *sideLoads) endRounds() { close(s.stopping) }

func (s *sideLoads) submit(ctx context.Context, workflow *messages.Workflow) (*cluster.Run, error) {
	submitted, err := cluster.Submit(ctx, s.client, &messages.SubmitRequest{Workflow: workflow, Submitter: "ann@campaign"})
	if err != nil {
		return nil, err
	}
	s.workflows.Add(1)
	return cluster.Attach(ctx, s.client, submitted.Id)
}

func (s *sideLoads) jobsOf(ctx context.Context, run *cluster.Run) ([]*messages.Job, error) {
	response, err := messages.Call(ctx, s.client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: run.ID()}, PlainResults: true})
	return response.GetJobs(), err
}

func noCore() *messages.Needs { return &messages.Needs{Cpus: new(0.0)} }

func eachUpTo(last int64) *messages.Each {
	return &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: last}}}}
}

// accepted is the attempt that decided a finished job.
func accepted(job *messages.Job) *messages.Attempt { return job.Attempts[len(job.Attempts)-1] }

// tally counts what has occurred, so that a campaign cannot pass without having tried a feature. It is safe for concurrent use.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(thing string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[thing]++
}

func (t *tally) missing(things ...string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(things), func(thing string) bool { return t.counts[thing] > 0 })
}
