package reads

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// This file adds to answers what only the workers know: which staged jobs are waiting for their inputs.

func (r *Reader) workflow(view records.View, request *messages.GetWorkflowRequest) (*messages.GetWorkflowResponse, error) {
	response, err := query.Workflow(view, request)
	if err != nil || len(response.Steps) == 0 {
		return response, err
	}
	fetches := r.Board.Fetches(response.Status.GetId())
	for _, step := range response.Steps {
		step.Fetching = fetches[step.Name]
	}
	return response, nil
}

func (r *Reader) why(view records.View, request *messages.WhyRequest) (query.Waits, error) {
	waits, err := query.Why(view, request)
	if err != nil {
		return waits, err
	}
	fetches := r.Board.Fetches(waits.Workflow)
	for _, step := range slices.Sorted(maps.Keys(fetches)) {
		waits.Response.Waits = append(waits.Response.Waits, explainFetches(step, fetches[step])...)
	}
	return waits, nil
}

func explainFetches(step string, f *messages.Fetches) (waits []*messages.Wait) {
	if jobs := f.Jobs - f.WaitingForRoom; jobs > 0 {
		reason := "is placed, and is fetching its inputs"
		if f.TotalBytes > 0 {
			reason += fmt.Sprintf(": %s of %s", humanize.IBytes(uint64(f.DoneBytes)), humanize.IBytes(uint64(f.TotalBytes)))
		}
		waits = append(waits, &messages.Wait{Step: step, Jobs: jobs, Reason: reason})
	}
	if f.WaitingForRoom > 0 {
		waits = append(waits, &messages.Wait{
			Step: step, Jobs: f.WaitingForRoom, Reason: "is placed, and waits for other jobs to free room for its inputs in its worker's cache or on that disk",
		})
	}
	return waits
}
