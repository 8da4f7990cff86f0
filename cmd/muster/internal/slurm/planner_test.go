package slurm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

const interval = 30 * time.Second

// site plays a cluster and a Slurm for a planner.
type site struct {
	*planner
	now      time.Time
	queue    []listing
	workers  []*messages.WorkerStatus
	waiting  []*messages.Demand
	refusals []refusal
	looks    int
}

func newSite(most int, flags string) *site {
	config := Config{Time: time.Hour, SbatchFlags: strings.Fields(flags)}
	return &site{planner: newPlanner("pool", most, interval, config.shape()), now: time.Unix(1e9, 0)}
}

func jobs(n int64, needs *messages.Needs) *messages.Demand {
	return &messages.Demand{Jobs: n, Needs: []*messages.Needs{needs}}
}

func cpus(n float64) *messages.Needs { return &messages.Needs{Cpus: &n} }

func (s *site) wait(demands ...*messages.Demand) *site {
	s.waiting = demands
	return s
}

// look lets an interval pass, and carries out what the planner decides.
func (s *site) look() plan {
	s.now = s.now.Add(interval)
	s.refusals = append(s.refusals, s.seeCluster(s.now, s.workers, s.waiting)...)
	if !s.wantsLook(s.now) {
		return plan{}
	}
	s.looks++
	next := s.decide(s.now, s.queue)
	for _, id := range slices.Concat(next.withdraw, next.kill) {
		s.queue[id-1].state = stateCancelled
	}
	for range next.submit {
		s.submitted(s.enqueue())
	}
	return next
}

func (s *site) enqueue() int64 {
	id := int64(len(s.queue) + 1)
	s.queue = append(s.queue, listing{id: id, state: statePending, nodes: 1})
	return id
}

// join starts an allocation with a worker, of whose cores some are busy.
func (s *site) join(id, cores, busy int64) *messages.WorkerStatus {
	s.queue[id-1].state = stateRunning
	worker := &messages.WorkerStatus{
		Info: &messages.WorkerInfo{
			Labels: map[string]string{poolLabel: "pool", jobLabel: fmt.Sprint(id)}, Slots: 2048,
			Capacity: &messages.Resources{MilliCpus: cores * whole, Memory: 16 << 30},
		},
		Accepting: true, Running: int32(busy), Used: &messages.Resources{MilliCpus: busy * whole},
	}
	s.workers = append(s.workers, worker)
	return worker
}

func (s *site) endAll(state string) {
	s.workers = nil
	for i := range s.queue {
		if !s.queue[i].hasEnded() {
			s.queue[i].state = state
		}
	}
}

func TestAsManyAreSubmittedAsTheJobsFill(t *testing.T) {
	gang := func(n int64, spread bool) *messages.Demand {
		return &messages.Demand{Jobs: n, Needs: []*messages.Needs{cpus(2)}, Master: cpus(4), Gang: true, Spread: spread}
	}
	for _, c := range []struct {
		flags   string
		demands []*messages.Demand
		want    int
	}{
		{"-c16", []*messages.Demand{jobs(3, &messages.Needs{})}, 1},
		{"-c16", []*messages.Demand{jobs(33, cpus(1))}, 3},
		{"-c16", []*messages.Demand{jobs(1e7, cpus(1))}, 10},
		{"-c16", []*messages.Demand{jobs(1000, cpus(0))}, 1},
		{"-c16", []*messages.Demand{jobs(12, cpus(1)), jobs(2, cpus(10))}, 2},
		{"-c16 -N4", []*messages.Demand{jobs(65, cpus(1))}, 2},
		{"-c16 --mem=8G", []*messages.Demand{jobs(5, &messages.Needs{Memory: new(int64(4 << 30))})}, 3},
		{"-c16 --gres=gpu:2", []*messages.Demand{jobs(5, &messages.Needs{Gpus: new(0.6)})}, 3},
		{"-c4", []*messages.Demand{{Jobs: 4, Needs: []*messages.Needs{cpus(64), cpus(2)}}}, 2},
		{"-c4", []*messages.Demand{{Jobs: 400, Needs: []*messages.Needs{cpus(1)}, Function: "f"}}, 0},
		{"-c4", []*messages.Demand{gang(5, false)}, 3},
		{"-c8", []*messages.Demand{gang(5, true)}, 5},
		{"-c8", []*messages.Demand{gang(11, true)}, 0},
		// One allocation finds out what the flags do not say.
		{"--exclusive", []*messages.Demand{jobs(1000, cpus(1))}, 1},
		{"-c16", []*messages.Demand{jobs(1000, &messages.Needs{Gpus: new(1.0)})}, 1},
	} {
		s := newSite(10, c.flags).wait(c.demands...)
		require.Equal(t, c.want, s.look().submit, "%s for %v", c.flags, c.demands)
		require.Zero(t, s.look().submit, "queued allocations are supply")
		require.Empty(t, s.look().withdraw)
	}
}

func TestTheFirstWorkerShowsTheSize(t *testing.T) {
	s := newSite(10, "").wait(jobs(40, cpus(1)))
	require.Equal(t, 1, s.look().submit)
	s.queue[0].state = stateRunning
	require.Zero(t, s.look().submit, "an allocation that is starting is supply")
	s.join(1, 8, 8)
	require.Equal(t, 4, s.wait(jobs(32, cpus(1))).look().submit)
}

func TestAWorkersRoomCountsOnlyForJobsThatItWouldTake(t *testing.T) {
	long := jobs(2, cpus(1))
	long.Estimate = durationpb.New(30 * time.Minute)
	s := newSite(10, "-c4").wait(long)
	s.look()
	worker := s.join(1, 4, 1)
	require.Zero(t, s.look().submit)
	worker.TimeLeft = durationpb.New(10 * time.Minute)
	require.Equal(t, 1, s.look().submit)
}

func TestJobsThatFitNoAllocationAreRefusedOnce(t *testing.T) {
	tooLong := jobs(1, cpus(1))
	tooLong.Estimate = durationpb.New(2 * time.Hour)
	s := newSite(10, "-c4 --mem=1G --gpus=1").wait(jobs(7, cpus(5)), tooLong, jobs(1, &messages.Needs{Memory: new(int64(2 << 30))}),
		jobs(1, &messages.Needs{Gpus: new(2.0)}), jobs(1, &messages.Needs{Where: map[string]string{"os": "bsd"}}))
	for range 10 {
		require.Zero(t, s.look().submit)
		s.waiting[0].Jobs++
	}
	require.Equal(t, []refusal{
		{7, "5 cpus", "it has 4 cpus on a node"},
		{1, "1 cpu, for 2h", "its workers run jobs for only 59m45s"},
		{1, "1 cpu and 2GiB of memory", "it has 1GiB of memory on a node"},
		{1, "1 cpu and 2 gpus", "it has 1 gpu on a node"},
		{1, "1 cpu and os=bsd", "its workers lack the label os=bsd"},
	}, s.refusals)
	require.Equal(t, 1, s.looks, "an idle pool leaves Slurm alone")
}

func TestJobsThatWorkersKeepPassingOverAreGivenUp(t *testing.T) {
	s := newSite(10, "-c4").wait(jobs(1, cpus(1)))
	for range 20 {
		if s.look().submit > 0 {
			s.join(int64(len(s.queue)), 4, 0)
			s.look()
			s.endAll(stateCompleted)
		}
	}
	require.Len(t, s.queue, mostPassedOver)
	require.Len(t, s.refusals, 1)
	require.Equal(t, 1, s.wait(jobs(2, cpus(1))).look().submit)
}

func TestTheYoungestAreWithdrawnAfterTwoLooks(t *testing.T) {
	s := newSite(10, "-c1").wait(jobs(4, cpus(1)))
	s.look()
	require.Empty(t, s.wait().look().withdraw)
	require.Empty(t, s.wait(jobs(4, cpus(1))).look().withdraw)
	s.queue[3].state = stateRunning
	require.Empty(t, s.wait(jobs(2, cpus(1))).look().withdraw)
	require.Equal(t, []int64{2, 3}, s.look().withdraw)
	require.Empty(t, s.look().failures)
}

func TestARestartedPoolCountsWhatSlurmLists(t *testing.T) {
	s := newSite(4, "-c4").wait(jobs(100, cpus(1)))
	for range 4 {
		s.enqueue()
	}
	s.queue[0].state = "FAILED"
	s.join(2, 4, 4)
	s.queue[2].state = "SUSPENDED"
	next := s.look()
	require.Equal(t, 3, next.found)
	require.Equal(t, 1, next.submit)
	require.Empty(t, next.failures)
}

func TestAnSbatchThatFailedMayHaveTakenEffect(t *testing.T) {
	s := newSite(10, "-c4")
	s.look()
	s.enqueue()
	s.submitFailed(s.now)
	require.Equal(t, 1, s.look().found)
	require.Equal(t, []int64{1}, s.look().withdraw)
}

func TestWorkersThatDieAtOnceAreTriedEverMoreRarely(t *testing.T) {
	for _, joins := range []bool{false, true} {
		s := newSite(10, "-c1").wait(jobs(100, cpus(1)))
		require.Equal(t, 10, s.look().submit)
		s.endAll("FAILED")
		require.Len(t, s.look().failures, 10)
		for range 4 * time.Hour / interval {
			if s.look().submit > 0 && joins {
				s.join(int64(len(s.queue)), 1, 1)
				s.seeCluster(s.now, s.workers, s.waiting)
			}
			s.endAll("FAILED")
		}
		require.InDelta(t, 10+12, len(s.queue), 1)

		for s.look().submit == 0 {
		}
		s.join(int64(len(s.queue)), 1, 1)
		require.Equal(t, 9, s.look().submit+s.look().submit+s.look().submit, "a worker that lasts ends the doubt")
	}
}

func TestAnAllocationWithoutAWorkerIsCancelled(t *testing.T) {
	s := newSite(1, "-c1").wait(jobs(1, cpus(1)))
	s.look()
	s.queue[0].state = stateRunning
	s.look()
	s.now = s.now.Add(time.Hour)
	s.loseCluster(s.now)
	for range joinPatience/interval - 1 {
		require.Empty(t, s.look().kill)
	}
	next := s.look()
	require.Equal(t, []int64{1}, next.kill)
	require.Len(t, next.failures, 1)
	require.Empty(t, s.look().failures)
}

func TestAFailingSqueueIsAskedEverMoreRarely(t *testing.T) {
	s := newSite(1, "")
	var asked []time.Duration
	for since := time.Duration(0); since < 5*time.Minute; since += time.Second {
		if now := s.now.Add(since); s.wantsLook(now) {
			asked = append(asked, since)
			s.lookFailed(now)
		}
	}
	require.Equal(t, []time.Duration{0, interval, 3 * interval, 7 * interval}, asked)
}
