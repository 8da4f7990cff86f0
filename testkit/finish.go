package testkit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// finish heals the pool and demands that all work ends, and that what is stored adds up.
func (p *Pool) finish() {
	s := p.sim
	s.Logf("the scenario has returned; all work must now finish")
	p.liftLifetimes()
	p.Heal()
	returnedAt := s.Now()
	p.checkNoOrphans()
	p.checkSchedulesCatchUp()
	for id := int64(1); p.promises.workflows[id] != nil; id++ {
		w := p.promises.workflows[id]
		if w.status.DueAt.AsTime().After(returnedAt) {
			// A schedule never stops making runs, so only those that were due during the scenario have to end.
			continue
		}
		for w.status.EndedAt == nil && !p.excused(id) {
			version := w.status.Version
			s.Await(fmt.Sprintf("workflow %d to end", id), func() bool { return w.status.Version != version })
		}
		p.checkCounts(id)
	}
	s.Await("the jobs of workflows that have ended to stop", func() bool {
		return !slices.ContainsFunc(p.workers, func(w *Worker) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(w.executor.running)), func(e *execution) bool {
				return p.promises.workflows[e.Workflow].status.EndedAt != nil
			})
		})
	})
	p.checkForgotten()
}

// excused reports whether a workflow is right to be still waiting, because it needs a worker that the pool does not
// have, is after a workflow that has not ended, or starts much later.
func (p *Pool) excused(id int64) bool {
	w := p.promises.workflows[id]
	if slices.ContainsFunc(w.spec.After, func(other int64) bool { return p.promises.workflows[other].status.EndedAt == nil }) {
		return true
	}
	if p.startsMuchLater(w) {
		return true
	}
	if w.status.Counts.GetRunning() > 0 {
		return false
	}
	for _, worker := range p.workers {
		p.sim.Await(worker.Name()+" to join", func() bool { return closed(worker.actors.Ready()) || closed(worker.actors.Done()) })
	}
	why, err := messages.Call(p.sim.ctx, p, &messages.WhyRequest{Workflow: &messages.WorkflowRef{Id: id}})
	return err == nil && slices.ContainsFunc(why.Waits, (*messages.Wait).GetImpossible) || w.status.EndedAt != nil
}

func (p *Pool) checkCounts(id int64) {
	const worthListing = 100_000
	if w := p.promises.workflows[id]; w.forgotten || w.status.Counts.Total() > worthListing {
		return
	}
	counted := map[messages.State]int64{}
	var all, succeeded []*messages.Job
	ref := &messages.WorkflowRef{Id: id}
	for request := (&messages.ListJobsRequest{Workflow: ref, Brief: true, PageSize: 10_000}); ; {
		page := committedAnswer(p, request)
		all = append(all, page.Jobs...)
		for _, job := range page.Jobs {
			counted[job.State]++
			if job.State == messages.State_STATE_SUCCEEDED {
				succeeded = append(succeeded, job)
			}
		}
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			break
		}
	}
	listed := &messages.Counts{
		Waiting: counted[messages.State_STATE_WAITING], Running: counted[messages.State_STATE_RUNNING],
		Succeeded: counted[messages.State_STATE_SUCCEEDED], Failed: counted[messages.State_STATE_FAILED],
		Cancelled: counted[messages.State_STATE_CANCELLED], Skipped: counted[messages.State_STATE_SKIPPED],
	}
	if stored := p.promises.workflows[id].status.Counts; !proto.Equal(stored, listed) {
		p.sim.Fatalf("a promise is broken: workflow %d counts {%v}, but its jobs are {%v}", id, stored, listed)
	}
	p.checkSums(id, succeeded)
	p.checkFlow(id, all)
	p.checkStagedFiles(id)
}

// describeStuck says what keeps the pool's workflows from ending.
func (p *Pool) describeStuck() string {
	var out strings.Builder
	leads := p.leader != nil && !p.leader.node.paused
	if !leads {
		out.WriteString("\n  the leader has crashed or is paused")
	}
	const most = 10
	live := committedAnswer(p, &messages.ListWorkflowsRequest{Live: true, PageSize: most})
	for _, status := range live.Workflows {
		c := status.Counts
		fmt.Fprintf(&out, "\n  workflow %d (%s) has %d jobs waiting and %d running", status.Id, status.Name, c.GetWaiting(), c.GetRunning())
		if leads {
			waits := p.why(status.Id)
			for _, wait := range waits[:min(len(waits), most)] {
				fmt.Fprintf(&out, "\n    step %q %s", wait.Step, wait.Reason)
			}
		}
	}
	return out.String()
}

// why asks the leader without letting time pass.
func (p *Pool) why(id int64) (waits []*messages.Wait) {
	wait := func(done <-chan struct{}) error {
		if !p.sim.runUntil(func() bool { return closed(done) }, p.sim.clock.elapsed) {
			return errDeposed
		}
		return nil
	}
	if err := p.leader.actors.Serve(&messages.WhyRequest{Workflow: &messages.WorkflowRef{Id: id}}, wait, func(response proto.Message) error {
		waits = response.(*messages.WhyResponse).Waits
		return nil
	}); err != nil {
		return []*messages.Wait{{Reason: "cannot be explained: the leader does not answer"}}
	}
	return waits
}
