package query

import (
	"strconv"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// ListPicked answers a ListJobs that names its jobs by their indexes. It passes over those that the step does not have.
func (j *Jobs) ListPicked(view records.View, request *messages.ListJobsRequest) (*messages.ListJobsResponse, error) {
	if len(request.Indexes) > defaultPage {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "%d indexes are over the limit of %d", len(request.Indexes), defaultPage)
	}
	step, err := j.step(request.Step)
	if err != nil {
		return nil, err
	}
	progress, err := records.StepRecordOf(view, j.ID, j.Plan, step.Number)
	if err != nil {
		return nil, err
	}
	first := 0
	if token := request.PageToken; token != "" {
		if first, err = strconv.Atoi(token); err != nil || first < 0 {
			return nil, badToken(token)
		}
	}
	response, size := &messages.ListJobsResponse{}, 0
	var jobs *records.StepJobs
	var previous int64
	for i := first; i < len(request.Indexes); i++ {
		index := request.Indexes[i]
		if index < 1 || index > progress.Counts.Total() {
			continue
		}
		if size > pageBytes {
			response.NextPageToken = strconv.Itoa(i)
			break
		}
		// The jobs of a step are read only forwards.
		if jobs == nil || index <= previous {
			jobs = records.JobsOf(view, j.ID, step.Number, progress)
		}
		previous = index
		read, err := jobs.Read(index, request.Brief)
		if err != nil {
			return nil, err
		}
		job, jobSize, err := j.describe(view, step, index, read, request)
		if err == nil && request.PlainResults {
			err = setPlainResult(job, read.Result)
			jobSize += len(job.Result)
		}
		if err != nil {
			return nil, err
		}
		response.Jobs = append(response.Jobs, job)
		size += jobSize
	}
	return response, nil
}
