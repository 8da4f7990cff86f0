package testkit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// leaderCost is what the leader spends on each workflow of one job.
type leaderCost struct{ commits, messages, writes, bytes float64 }

// costOfWorkflows runs lists of workflows of one job to their end, while so many others are live and cannot run.
func costOfWorkflows(sim *testkit.Sim, lists, perList, others int) leaderCost {
	pool := sim.Cluster(testkit.Like(testkit.Machine{CPUs: 64}), testkit.JobsTake(time.Millisecond))
	submit := func(name string, count int, needs *messages.Needs) []*messages.SubmitManyResponse_Answer {
		request := &messages.SubmitManyRequest{}
		for i := range count {
			spec := &messages.Workflow{Steps: []*messages.Step{{Run: []string{"true"}, Needs: needs}}}
			request.Submits = append(request.Submits, &messages.SubmitRequest{Workflow: spec, Key: fmt.Sprint(name, "-", i)})
		}
		return ask(sim, pool, request).Answers
	}
	stuck := submit("stuck", others, &messages.Needs{Gpus: new(1.0)})
	sim.Advance(100 * time.Millisecond)

	delivered := 0
	pool.PanicWhen("", func(any) bool {
		delivered++
		return false
	})
	commits, writes, bytes := pool.Commits(), pool.Writes(), pool.Written()
	for list := range lists {
		for _, answer := range submit(fmt.Sprint(list), perList, nil) {
			ask(sim, pool, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: answer.Response.Id}})
		}
	}
	sim.Settle()
	each := func(total int) float64 { return float64(total) / float64(lists*perList) }
	cost := leaderCost{each(pool.Commits() - commits), each(delivered), each(pool.Writes() - writes), each(pool.Written() - bytes)}
	for _, answer := range stuck {
		ask(sim, pool, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: answer.Response.Id}})
	}
	return cost
}

func TestAWorkflowOfOneJobCostsTheLeaderLittle(t *testing.T) {
	cases := map[string]struct {
		perList, others int
		most            leaderCost
	}{
		"alone":             {1, 0, leaderCost{commits: 2, messages: 36, writes: 13, bytes: 420}},
		"beside many":       {1, 200, leaderCost{commits: 2, messages: 36, writes: 13, bytes: 420}},
		"in a list of many": {32, 0, leaderCost{commits: 0.25, messages: 24, writes: 13, bytes: 420}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			testkit.Explore(t, 3, func(sim *testkit.Sim) {
				cost := costOfWorkflows(sim, 8, c.perList, c.others)
				t.Logf("%+v", cost)
				require.LessOrEqual(sim, cost.commits, c.most.commits)
				require.LessOrEqual(sim, cost.messages, c.most.messages)
				require.LessOrEqual(sim, cost.writes, c.most.writes)
				require.LessOrEqual(sim, cost.bytes, c.most.bytes)
			})
		})
	}
}
