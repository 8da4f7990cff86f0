package actors_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// steering is the workflow that a random action steers.
type steering struct {
	id       int64
	spec     *messages.Workflow
	machines []testkit.Machine
	// retried must be set for a workflow of which jobs are run again.
	retried map[int64]bool
}

var steeringActions = []func(*scene, steering){
	(*scene).randomPause,
	(*scene).randomSet,
	(*scene).randomCancelJobs,
	(*scene).randomRetryJobs,
}

// steerAtRandom takes one action after a while that is often short enough to cross grants, roll calls and jobs sent ahead.
func (s *scene) steerAtRandom(target steering) {
	r := s.Rand()
	s.Advance(time.Duration(r.Int64N(int64(time.Microsecond << r.IntN(24)))))
	steeringActions[r.IntN(len(steeringActions))](s, target)
}

// steerUnevenJobs pauses or changes quick jobs of which a few take much longer. Only a job that was sent ahead behind such a
// straggler starts late enough for the checker to tell a lost recall from one that is on its way.
func (s *scene) steerUnevenJobs() {
	r, behave := s.Rand(), s.behave
	defer func() { s.behave = behave }()
	s.behave = func(c testkit.Command) testkit.Exit {
		if c.Step != "uneven" {
			return behave(c)
		}
		if r.IntN(12) == 0 {
			return testkit.Exit{After: 150 * time.Millisecond}
		}
		return testkit.Exit{}
	}
	step := batch("uneven", 10_000, time.Millisecond, needs(cpus(0.5)))
	step.MaxParallel = 1
	id := s.submit(step)
	s.Advance(time.Duration(r.Int64N(int64(time.Second))))
	if r.IntN(2) == 0 {
		s.pause(id, true)
	} else {
		s.set(id, "", &messages.Change{Env: knob("uneven")})
	}
	s.Advance(300 * time.Millisecond)
	s.cancel(id)
}

func (s *scene) randomPause(target steering) {
	s.seen.noteIf(s.pause(target.id, s.Rand().IntN(2) == 0).Paused, sawPause)
}

func (s *scene) pause(id int64, paused bool) *messages.WorkflowStatus {
	return call(s, &messages.PauseRequest{Workflow: ref(id), Undo: !paused}).Status
}

func (s *scene) unpauseAll(ids []int64) {
	for _, id := range ids {
		s.pause(id, false)
	}
}

func (s *scene) randomSet(target steering) {
	r := s.Rand()
	step := target.spec.Steps[r.IntN(len(target.spec.Steps))]
	request := &messages.SetRequest{Workflow: ref(target.id), Step: step.Name, Change: randomChange(r, step)}
	if len(step.Needs.GetMemoryLadder()) > 0 && r.IntN(2) == 0 {
		request.Change.Needs = &messages.Needs{Memory: new(int64(16 << 20)), MemoryLadder: []int64{64 << 20, 256 << 20, gib}[:r.IntN(4)]}
	}
	if r.IntN(3) == 0 {
		request.Step = ""
		request.Change.Needs = nil
		request.Change.Weight = new(float64(1 + r.IntN(3)))
	}
	if _, err := messages.Call(s.Context(), s.Pool, request); err != nil {
		require.ErrorContains(s, err, "has ended or is stopping")
	}
}

// randomChange gives a change after which the step still fits the pool.
func randomChange(r *rand.Rand, step *messages.Step) *messages.Change {
	change := &messages.Change{Retries: new(r.Int32N(3))}
	if r.IntN(2) == 0 {
		change.Env = map[string]string{"KNOB": fmt.Sprint(r.IntN(3))}
	}
	if r.IntN(3) == 0 {
		change.Timeout = dur([]time.Duration{0, 5 * time.Second, time.Hour}[r.IntN(3)])
	}
	if r.IntN(3) == 0 {
		change.Needs = cpus([]float64{0, 0.25, 0.5}[r.IntN(3)])
		if step.Needs.GetCpus() == 0 {
			change.Needs = cpus(0)
		}
	}
	if step.Gang == nil && r.IntN(2) == 0 {
		change.MaxParallel = new(r.Int32N(4))
	}
	return change
}
