package virtualtest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// roundLimit is far longer than all the faults of a schedule.
const roundLimit = 10 * time.Minute

// sideLoads run beside the main load of a schedule. Each uses one feature round after round, and checks its promises in every round.
type sideLoads struct {
	*World
	client cluster.Client
	diary  diary
	// nap notes itself in the diary, and takes as long as its input says.
	nap *cluster.Function[time.Duration, bool]

	life    context.Context
	ending  chan struct{}
	running sync.WaitGroup
}

func newSideLoads(w *World, client cluster.Client) *sideLoads {
	s := &sideLoads{World: w, client: client, ending: make(chan struct{})}
	s.nap = cluster.Func("nap", func(ctx context.Context, takes time.Duration) (bool, error) {
		defer s.diary.begin(ctx)()
		return true, cluster.Sleep(ctx, takes)
	})
	// A test that fails early must not leave the rounds running.
	var abort context.CancelFunc
	s.life, abort = context.WithCancel(w.Ctx)
	w.T.Cleanup(func() {
		abort()
		s.running.Wait()
	})
	return s
}

// round is one use of a feature. It reports whether the feature really came into play. Its error is a broken promise.
type round func(ctx context.Context, random *rand.Rand) (occurred bool, err error)

// repeat runs a round until finish is called. No schedule may pass without the feature, so it goes on until that has occurred.
func (s *sideLoads) repeat(feature string, random *rand.Rand, round round) {
	const spareRounds = 10
	s.running.Go(func() {
		for occurred, late := false, 0; late < spareRounds; {
			ctx, cancel := context.WithTimeout(s.life, roundLimit)
			now, err := round(ctx, random)
			cancel()
			if s.life.Err() != nil || !isWornOut(err) && !assert.NoError(s.T, err, "%s, at %s", feature, time.Now().Format("15:04:05.000")) {
				return
			}
			occurred = occurred || now
			select {
			case <-time.After(pick(random, time.Second, 5*time.Second, 15*time.Second)):
			case <-s.ending:
				if occurred {
					return
				}
				late++
			}
		}
		s.T.Errorf("%s never occurred", feature)
	})
}

// finish waits for the last rounds.
func (s *sideLoads) finish() {
	close(s.ending)
	s.running.Wait()
}

// isWornOut reports whether a workflow failed because a job lost its worker too often, which the promises allow.
func isWornOut(err error) bool {
	failure, failed := errors.AsType[*cluster.Failure](err)
	return failed && strings.Contains(failure.Reason, "lost its worker")
}

func (s *sideLoads) jobsOf(ctx context.Context, run *cluster.Run) ([]*messages.Job, error) {
	response, err := messages.Call(ctx, s.client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: run.ID()}})
	return response.GetJobs(), err
}

// ended gives the workflows that pass a filter, oldest first, once each has ended.
func (s *sideLoads) ended(ctx context.Context, filter *messages.ListWorkflowsRequest) (list []*messages.WorkflowStatus, err error) {
	for status, err := range cluster.List(ctx, s.client, filter) {
		if err == nil && status.EndedAt == nil {
			request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: status.Id}}
			err = cluster.Watch(ctx, s.client, request, nil, func(response *messages.WatchResponse) error {
				status = response.Status
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
		list = append(list, status)
	}
	slices.Reverse(list)
	return list, nil
}

// diary is what functions really did, which Muster knows nothing of. It is safe for concurrent use.
type diary struct {
	mu    sync.Mutex
	deeds []deed
}

// deed is one attempt. Its end is zero while it runs.
type deed struct {
	cluster.AttemptInfo
	start, end time.Time
}

func (d *diary) begin(ctx context.Context) (end func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := len(d.deeds)
	d.deeds = append(d.deeds, deed{AttemptInfo: cluster.Attempt(ctx), start: time.Now()})
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.deeds[at].end = time.Now()
	}
}

// of gives a workflow's deeds in the order of their starts.
func (d *diary) of(workflow int64) []deed {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.deeds), func(one deed) bool { return one.Workflow != workflow })
}
