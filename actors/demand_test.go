package actors_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

// demand gives the jobs of each kind, the most first.
func (s *scene) demand() (jobs []int64) {
	for _, demand := range call(s, &messages.GetDemandRequest{}).Demands {
		jobs = append(jobs, demand.Jobs)
	}
	return jobs
}

func TestDemandIsTheJobsThatWaitOnlyForRoom(t *testing.T) {
	explore(t, func(s *scene) {
		plain := s.submit(batch("plain", 12, time.Hour))
		s.started(2)
		require.Equal(s, []int64{10}, s.demand())
		s.submit(batch("narrow", 100, time.Hour, func(step *messages.Step) { step.MaxParallel = 3 }))
		s.submit(batch("limited", 100, time.Hour, limit("key", 4)))
		s.submit(batch("limited too", 100, time.Hour, limit("key", 4)))
		s.submit(batch("large", 100, time.Hour, limit("key", 4), func(step *messages.Step) { step.Needs = &messages.Needs{Cpus: new(64.0)} }))
		s.Advance(time.Second)
		require.Equal(s, []int64{10 + 3 + 4, 4}, s.demand())
		require.InDelta(s, 64, call(s, &messages.GetDemandRequest{}).Demands[1].Needs[0].GetCpus(), 0)

		s.restartLeader()
		s.Advance(time.Second)
		require.Equal(s, []int64{10 + 3 + 4, 4}, s.demand())
		call(s, &messages.PauseRequest{Workflow: &messages.WorkflowRef{Id: plain}})
		s.Advance(time.Second)
		require.Equal(s, []int64{3 + 4, 4}, s.demand())
		for id := range int64(5) {
			call(s, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: plain + id}})
		}
	}, cores(2))
}

func TestAGangDemandsAllItsMembers(t *testing.T) {
	explore(t, func(s *scene) {
		id := s.submit(batch("gang", 0, time.Hour, func(step *messages.Step) {
			step.Each = nil
			step.Gang = &messages.Gang{Size: 5, Spread: true, Master: &messages.Candidate{Needs: &messages.Needs{Cpus: new(2.0)}}}
		}))
		s.Advance(time.Second)
		demand := call(s, &messages.GetDemandRequest{}).Demands[0]
		require.Equal(s, "5 true true 2", fmt.Sprint(demand.Jobs, demand.Gang, demand.Spread, demand.Master.GetCpus()))
		call(s, &messages.PauseRequest{Workflow: &messages.WorkflowRef{Id: id}})
		s.Advance(time.Second)
		require.Empty(s, s.demand())
		call(s, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: id}})
	}, cores(2))
}

func TestLimitsAreListedWhileTheyAreInUse(t *testing.T) {
	explore(t, func(s *scene) {
		list := func() (lines []string) {
			for _, l := range call(s, &messages.ListLimitsRequest{}).Limits {
				lines = append(lines, fmt.Sprintf("%s: %d of %d in %s, %d wait", l.Key, l.Used, l.Count, l.Per.AsDuration(), l.Waiting))
			}
			return lines
		}
		id := s.submit(batch("both", 5, time.Second, limit("db", 2), rate("db", 10, time.Minute)))
		s.started(2)
		require.Equal(s, []string{"db: 2 of 2 in 0s, 3 wait", "db: 2 of 10 in 1m0s, 3 wait"}, list())
		require.Empty(s, s.demand())
		s.succeeds(id)
		require.Equal(s, []string{"db: 5 of 10 in 1m0s, 0 wait"}, list())
		s.Advance(time.Minute)
		require.Empty(s, list())
	}, cores(4))
}
