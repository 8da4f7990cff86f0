package dashboard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// simulated is a dashboard of a testkit pool. Both go by virtual time, which passes only when the test or a call needs it.
type simulated struct {
	*site
	// A simulation belongs to one goroutine, which takes tasks until it closes ended.
	tasks chan func(*testkit.Sim, *testkit.Pool)
	ended chan struct{}
}

var errSimulationEnded = errors.New("the simulation has ended")

func newSimulated(t *testing.T, options ...testkit.Option) *simulated {
	s := &simulated{tasks: make(chan func(*testkit.Sim, *testkit.Pool)), ended: make(chan struct{})}
	over := make(chan struct{})
	var failure error
	go func() {
		defer close(s.ended)
		failure = testkit.Run(1, func(sim *testkit.Sim) { s.serveTasks(sim, sim.Cluster(options...), over) })
	}()
	t.Cleanup(func() {
		close(over)
		<-s.ended
		require.NoError(t, failure)
	})
	s.site = serveSite(t, s, Fixed(s), s.now)
	s.advance(time.Second) // The workers join.
	return s
}

func (s *simulated) serveTasks(sim *testkit.Sim, pool *testkit.Pool, over <-chan struct{}) {
	for {
		select {
		case task := <-s.tasks:
			task(sim, pool)
		case <-over:
			cancelEverything(sim, pool)
			return
		}
	}
}

// cancelEverything lets a test leave work unfinished, which the testkit would otherwise wait for.
func cancelEverything(sim *testkit.Sim, pool *testkit.Pool) {
	pool.Heal()
	for status, err := range pages.Workflows(sim.Context(), pool, true) {
		require.NoError(sim, err)
		_, err = messages.Call(sim.Context(), pool, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: status.Id}})
		require.NoError(sim, err)
	}
}

// within runs a task on the simulation's goroutine, and reports false if the simulation ended first. The task must
// assert on sim, and must not use s.
func (s *simulated) within(task func(sim *testkit.Sim, pool *testkit.Pool)) bool {
	done := make(chan struct{})
	select {
	case s.tasks <- func(sim *testkit.Sim, pool *testkit.Pool) {
		task(sim, pool)
		close(done)
	}:
	case <-s.ended:
	}
	select {
	case <-done:
		return true
	case <-s.ended:
		return false
	}
}

// Do implements [messages.Client] for any goroutine.
func (s *simulated) Do(_ context.Context, request proto.Message, receive func(proto.Message) error) (err error) {
	if _, is := request.(*messages.ListServersRequest); is {
		return receive(&messages.ListServersResponse{}) // The testkit has a leader, but no servers.
	}
	if !s.within(func(sim *testkit.Sim, pool *testkit.Pool) { err = pool.Do(sim.Context(), request, receive) }) {
		return errSimulationEnded
	}
	return err
}

func (s *simulated) now() (now time.Time) {
	s.within(func(sim *testkit.Sim, _ *testkit.Pool) { now = sim.Now() })
	return now
}

func (s *simulated) advance(d time.Duration) {
	s.within(func(sim *testkit.Sim, _ *testkit.Pool) { sim.Advance(d) })
}

// onWorker does something to a worker, such as (*testkit.Worker).Crash, and gives the leader a moment to hear of it.
func (s *simulated) onWorker(i int, do func(*testkit.Worker)) {
	s.within(func(_ *testkit.Sim, pool *testkit.Pool) { do(pool.Worker(i)) })
	s.advance(100 * time.Millisecond)
}

// suspend leaves every request of the page unanswered until resume is called, as a stopped process would.
func (s *simulated) suspend() (resume func()) {
	suspended, resumed := make(chan struct{}), make(chan struct{})
	go s.within(func(*testkit.Sim, *testkit.Pool) {
		close(suspended)
		<-resumed
	})
	<-suspended
	resume = sync.OnceFunc(func() { close(resumed) })
	s.t.Cleanup(resume)
	return resume
}

// failing makes the commands fail that have this item.
func failing(item string) func(testkit.Command) testkit.Exit {
	return func(c testkit.Command) testkit.Exit {
		if slices.Contains(c.Args, item) {
			return testkit.Exit{Code: 1, Stderr: "cannot read " + item + "\n"}
		}
		return testkit.Exit{}
	}
}
