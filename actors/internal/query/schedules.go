package query

import (
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// Schedules lists the schedules by name, each with the state of its last run.
func Schedules(view records.View, request *messages.ListSchedulesRequest) (*messages.ListSchedulesResponse, error) {
	response := &messages.ListSchedulesResponse{}
	view.Scan(records.Schedule(request.PageToken), records.Schedules().End(), func(key, value []byte) bool {
		// The status of a damaged schedule says so itself.
		status, _ := records.DecodeSchedule(key, value)
		if len(response.Schedules) == PageSize(request.PageSize, defaultPage) {
			response.NextPageToken = status.Schedule.Name
			return false
		}
		response.Schedules = append(response.Schedules, status)
		return true
	})
	for _, status := range response.Schedules {
		if run := status.LastRun; run != nil {
			// A run that has been forgotten is listed without a state.
			workflow, _ := records.Get[messages.WorkflowStatus](view, records.Status(run.Workflow))
			run.State = workflow.GetState()
		}
	}
	return response, nil
}
