// Package query answers the requests that only read. It needs no actor, so a slow reader holds up
// nothing, and a directory can be read while its node is not running.
package query

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	defaultPage = 1000
	// pageBytes is the size at which a page ends even if it could have more entries.
	pageBytes = 4 << 20
)

// PageSize gives how many entries a page may have.
func PageSize(asked int32, most int) int {
	if asked <= 0 {
		return defaultPage
	}
	return min(int(asked), most)
}

func badToken(token string) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, "%.40q is not a page token of this list", token)
}

// Workflow answers GetWorkflow.
func Workflow(view records.View, request *messages.GetWorkflowRequest) (*messages.GetWorkflowResponse, error) {
	status, err := records.Find(view, request.Workflow)
	response := &messages.GetWorkflowResponse{Status: status}
	if err != nil || !request.WithSteps && !request.WithSpec {
		return response, err
	}
	p, err := records.PlanOf(view, status.Id)
	if err != nil {
		return nil, err
	}
	if request.WithSpec {
		response.Spec = p.Spec
		if response.SubmittedSpec, err = records.Get[messages.Workflow](view, records.Submitted(status.Id)); err != nil {
			return nil, err
		}
	}
	for i := 0; i < len(p.Steps) && request.WithSteps; i++ {
		r, err := records.StepRecordOf(view, status.Id, p, i)
		if err != nil {
			return nil, err
		}
		response.Steps = append(response.Steps, &messages.StepStatus{
			Name: p.Steps[i].Name, State: r.State, Reason: r.Reason, Counts: r.Counts, Failures: r.Failures, Gang: r.Gang.GetStatus(), Reused: r.Reused,
			Resident: p.Steps[i].IsResident(),
		})
	}
	return response, nil
}

// Workers answers ListWorkers when there is no leader, so it lists every worker as offline.
func Workers(view records.View, request *messages.ListWorkersRequest) (*messages.ListWorkersResponse, error) {
	response := &messages.ListWorkersResponse{}
	err := records.Scan(view, records.Worker(request.PageToken), records.Workers().End(), func(_ []byte, r *wire.WorkerRecord) bool {
		if len(response.Workers) == PageSize(request.PageSize, defaultPage) {
			response.NextPageToken = r.Info.GetName()
			return false
		}
		status := &messages.WorkerStatus{Info: r.Info, State: messages.WorkerState_WORKER_STATE_OFFLINE, Draining: r.Draining}
		if r.Offline {
			status.OfflineAt = r.OfflineAt
		}
		response.Workers = append(response.Workers, status)
		return true
	})
	return response, err
}

// Waits is a partly built answer to Why, which the Prorater completes.
type Waits struct {
	Workflow int64
	Response *messages.WhyResponse
	// Ready holds the ready steps, which correspond to the first entries of Response.Waits. Only the Prorater knows
	// their reasons. A step that is held back by a pause is nil here.
	Ready []*plan.Step
	// start is zero unless the workflow has a start time and has not begun.
	start   time.Time
	dormant bool
	// MayBeParked holds the steps whose functions are running. Only the Prorater knows which of them are parked.
	MayBeParked []*plan.Step
}

// Why says what each step waits for, as far as the store knows.
func Why(view records.View, request *messages.WhyRequest) (Waits, error) {
	status, err := records.Find(view, request.Workflow)
	waits := Waits{Workflow: status.GetId(), Response: &messages.WhyResponse{}}
	if err != nil || status.State != messages.State_STATE_RUNNING {
		return waits, err
	}
	p, err := records.PlanOf(view, status.Id)
	if err != nil {
		return waits, err
	}
	steps := make([]*wire.StepRecord, len(p.Steps))
	for i := range p.Steps {
		if steps[i], err = records.StepRecordOf(view, status.Id, p, i); err != nil {
			return waits, err
		}
	}
	add := func(step *plan.Step, jobs int64, reason string) {
		waits.Response.Waits = append(waits.Response.Waits, &messages.Wait{Step: step.Name, Jobs: jobs, Reason: reason})
	}
	paused := fmt.Sprintf("is paused until `muster unpause %d`", status.Id)
	delayed := map[int]records.Delayed{}
	for i, step := range p.Steps {
		ready := steps[i].Counts.GetWaiting() - steps[i].AwaitingItems
		if steps[i].State == messages.State_STATE_RUNNING && ready > 0 && len(waits.Ready) < defaultPage {
			if delayed[i], err = records.JobsOf(view, status.Id, i, steps[i]).Delayed(); err != nil {
				return waits, err
			}
			ready -= delayed[i].Jobs
		}
		if steps[i].State == messages.State_STATE_RUNNING && ready > 0 && len(waits.Ready) < defaultPage {
			// A gang goes on replacing members for as long as others run.
			if replaces := step.IsGang() && steps[i].Counts.GetRunning() > 0; status.Paused && !replaces {
				waits.Ready = append(waits.Ready, nil)
				add(step, ready, paused)
			} else {
				waits.Ready = append(waits.Ready, step)
				add(step, ready, "is ready, but no node is running")
			}
		}
		if step.IsFunction() && steps[i].Counts.GetRunning() > 0 && len(waits.MayBeParked) < defaultPage {
			waits.MayBeParked = append(waits.MayBeParked, step)
		}
	}
	for i, step := range p.Steps {
		if delayed[i].Jobs > 0 && len(waits.Response.Waits) < defaultPage {
			reason := explainDelayed(step, delayed[i])
			if status.Paused {
				reason += ", and " + paused
			}
			add(step, delayed[i].Jobs, reason)
		}
	}
	first := aboutToStart
	if status.StartsAt != nil && len(waits.Response.Waits) == 0 {
		waits.start = status.StartsAt.AsTime()
		waits.dormant = view.Get(records.DormantKey(status.Id)) != nil
		first = waitsForStart(waits.start)
	}
	if view.Get(records.Update(status.Id)) != nil {
		first = fmt.Sprintf("waits until it is known which jobs are kept from workflow %d", p.Spec.Updates)
	}
	for _, id := range p.Spec.After {
		if view.Get(records.Live(id)) != nil {
			first = fmt.Sprintf("waits for workflow %d", id)
		}
	}
	if status.Paused {
		first = paused
	}
	for i, step := range p.Steps {
		switch r := steps[i]; {
		case len(waits.Response.Waits) >= defaultPage:
		case r.State == messages.State_STATE_WAITING && r.Survivors > 0:
			add(step, r.Counts.GetWaiting(), blockedBy(step, steps, "runs again with what the retry added, once its earlier jobs and those behind it have ended"))
		case r.State == messages.State_STATE_WAITING:
			add(step, r.Counts.GetWaiting(), blockedBy(step, steps, first))
		case r.State == messages.State_STATE_RUNNING && r.AwaitingItems > 0:
			add(step, r.AwaitingItems, blockedBy(step, steps, "will skip the jobs whose items did not come"))
		}
	}
	addChildren(view, status.Id, p, steps, waits.Response)
	return waits, nil
}

func blockedBy(step *plan.Step, steps []*wire.StepRecord, otherwise string) string {
	// The edges by item come last, so one is named only if the step waits for no whole step.
	unfinished := slices.DeleteFunc(slices.Clone(step.Parents), func(edge plan.Edge) bool { return steps[edge.Step.Number].State.Final() })
	if len(unfinished) == 0 {
		return otherwise
	}
	reason := fmt.Sprintf("waits for step %q", unfinished[0].Step.Name)
	if unfinished[0].ByItem {
		reason = fmt.Sprintf("waits for its items from step %q", unfinished[0].Step.Name)
	}
	if len(unfinished) > 1 {
		reason += fmt.Sprintf(" and %d more", len(unfinished)-1)
	}
	return reason
}
