package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	maxJobsPage = 10_000
	// pageEffort is how many jobs a page looks at, however few of them pass its filters.
	pageEffort = 50_000
)

// Jobs reads the jobs of one workflow.
type Jobs struct {
	ID int64
	// Plan may be from before a retry. That is safe, because a retry changes neither names nor items.
	Plan  *plan.Plan
	items records.Items
}

// detail is a request that says how much to include about each job.
type detail interface {
	GetWithResults() bool
	GetBrief() bool
}

// describe builds the description of one job, and also returns its approximate size in bytes.
func (j *Jobs) describe(view records.View, step *plan.Step, progress *wire.StepRecord, index int64, want detail) (*messages.Job, int, error) {
	job := &messages.Job{Step: step.Name, Index: index, State: cmp.Or(progress.Rest, messages.State_STATE_WAITING)}
	size := len(step.Name) + 16
	if index <= progress.Tried {
		id := records.JobID{Step: step.Number, Index: index}
		key := records.DoneJob(j.ID, id)
		value := view.Get(key)
		if value == nil {
			value = view.Get(records.OpenJob(j.ID, id))
		}
		if value == nil {
			return nil, 0, records.Damaged(key, "it is missing")
		}
		record, err := records.DecodeJob(key, value, want.GetBrief())
		if err != nil {
			return nil, 0, err
		}
		filled, err := records.FillAttempts(view, j.ID, id, record)
		if err != nil {
			return nil, 0, err
		}
		size += filled
		if !record.State.Final() || !records.Revived(record, progress) {
			job.State, job.Error = record.State, record.Error
		}
		job.Attempts = record.Attempts
		if record.Placement.GetAhead() {
			job.Attempts = job.Attempts[:len(job.Attempts)-1]
		}
		size += len(value) - len(record.Result)
		if want.GetWithResults() {
			job.Result, size = record.Result, size+len(record.Result)
		}
	}
	return job, size, nil
}

func (j *Jobs) addParams(view records.View, step *plan.Step, job *messages.Job, want detail) (size int, err error) {
	if want.GetBrief() {
		return 0, nil
	}
	values, err := j.items.Of(view, j.ID, step, job.Index)
	for i, value := range values {
		if step.IsFunction() {
			value = records.Readable(value)
		}
		if i >= len(step.Columns) && size > 2*messages.MaxCommand {
			// Leave out the remaining items. No command could hold them, and the job must still fit in a response.
			break
		}
		column := step.Columns[i%len(step.Columns)]
		job.Params = append(job.Params, &messages.Param{Name: cmp.Or(column, strconv.Itoa(i+1)), Value: value})
		size += len(column) + len(value) + 8
	}
	return size, err
}

// List answers ListJobs.
func (j *Jobs) List(view records.View, request *messages.ListJobsRequest) (*messages.ListJobsResponse, error) {
	at, lastStep := records.JobID{Index: 1}, len(j.Plan.Steps)-1
	if request.Step != "" {
		step := j.Plan.Step(request.Step)
		if step == nil {
			return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "workflow %d has no step %q", j.ID, request.Step)
		}
		at.Step, lastStep = step.Number, step.Number
	}
	if token := request.PageToken; token != "" {
		if _, err := fmt.Sscanf(token, "%d.%d", &at.Step, &at.Index); err != nil || at.Step < 0 || at.Index < 1 {
			return nil, badToken(token)
		}
	}
	wanted := func(state messages.State) bool {
		return len(request.States) == 0 || slices.Contains(request.States, state)
	}
	response, size, effort := &messages.ListJobsResponse{}, 0, 0
	for ; at.Step <= lastStep; at.Step, at.Index = at.Step+1, 1 {
		step := j.Plan.Steps[at.Step]
		progress, err := records.StepRecordOf(view, j.ID, step)
		if err != nil {
			return nil, err
		}
		last := lastWanted(progress, wanted)
		if request.Index != 0 {
			at.Index, last = max(at.Index, request.Index), min(last, request.Index)
		}
		for ; at.Index <= last; at.Index++ {
			if slices.Equal(request.States, []messages.State{messages.State_STATE_RUNNING}) {
				at.Index = j.nextOpen(view, at)
				if at.Index > last {
					break
				}
			}
			effort++
			if effort > pageEffort || size > pageBytes || len(response.Jobs) == PageSize(request.PageSize, maxJobsPage) {
				response.NextPageToken = fmt.Sprintf("%d.%d", at.Step, at.Index)
				return response, nil
			}
			job, jobSize, err := j.describe(view, step, progress, at.Index, request)
			if err != nil {
				return nil, err
			}
			if wanted(job.State) {
				paramsSize, err := j.addParams(view, step, job, request)
				if err != nil {
					return nil, err
				}
				response.Jobs, size = append(response.Jobs, job), size+jobSize+paramsSize
			}
		}
	}
	return response, nil
}

// lastWanted gives an index after which the step has no job in a wanted state.
func lastWanted(progress *wire.StepRecord, wanted func(messages.State) bool) int64 {
	c := progress.Counts
	if wanted(cmp.Or(progress.Rest, messages.State_STATE_WAITING)) && c.Total() > progress.Tried {
		return c.Total()
	}
	for i, n := range []int64{c.GetWaiting(), c.GetRunning(), c.GetSucceeded(), c.GetFailed(), c.GetCancelled(), c.GetSkipped()} {
		if n > 0 && wanted(messages.State_STATE_WAITING+messages.State(i)) {
			return progress.Tried
		}
	}
	return 0
}

func (j *Jobs) nextOpen(view records.View, from records.JobID) int64 {
	index := int64(messages.MaxJobs + 1)
	view.Scan(records.OpenJob(j.ID, from), records.OpenJob(j.ID, records.JobID{Step: from.Step + 1}), func(key, _ []byte) bool {
		index = records.JobOf(key).Index
		return false
	})
	return index
}

// Changes builds one response of a watch. Its status has EndedAt set only if no finished job is left to send.
func (j *Jobs) Changes(view records.View, request *messages.WatchRequest, after int64) (*messages.WatchResponse, error) {
	status, err := records.StatusOf(view, j.ID)
	response := &messages.WatchResponse{Status: status, Version: status.GetVersion()}
	if err != nil || !request.WithJobs {
		return response, err
	}
	size := 0
	var failure error
	from := records.Finished(j.ID, min(max(after, 0), status.Version)+1)
	err = records.Scan(view, from, records.Finishes(j.ID).End(), func(key []byte, finished *wire.FinishedRecord) bool {
		if size > pageBytes || len(response.Jobs) >= maxJobsPage {
			response.Version, status.EndedAt = records.LastID(key)-1, nil
			return false
		}
		var added int
		added, failure = j.addFinished(view, finished, request, response)
		size += added
		return failure == nil
	})
	return response, cmp.Or(err, failure)
}

func (j *Jobs) addFinished(view records.View, finished *wire.FinishedRecord, want detail, to *messages.WatchResponse) (size int, err error) {
	var progress *wire.StepRecord
	for i, number := range finished.Steps {
		step := j.Plan.Steps[number]
		if i == 0 || number != finished.Steps[i-1] {
			if progress, err = records.StepRecordOf(view, j.ID, step); err != nil {
				return 0, err
			}
		}
		job, jobSize, err := j.describe(view, step, progress, finished.Indexes[i], want)
		if err != nil {
			return 0, err
		}
		paramsSize, err := j.addParams(view, step, job, want)
		if err != nil {
			return 0, err
		}
		to.Jobs, size = append(to.Jobs, job), size+jobSize+paramsSize
	}
	return size, nil
}
