package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/exception"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

const (
	maxJobsPage = 10_000
	// pageEffort is how many jobs a page looks at, however few of them pass its filters.
	pageEffort = 50_000
)

// Jobs reads the jobs of one workflow.
type Jobs struct {
	ID int64
	// Plan may be from before a retry or a change of settings. Neither changes names or items, and only those may be read of it.
	Plan *plan.Plan
	// ProgressOf, if set, gives what a running job has said of itself, or nil.
	ProgressOf func(workflow int64, step string, index int64) *messages.Progress
	// IsParked, if set, reports whether a running job has given up its room to wait.
	IsParked func(workflow int64, step string, index int64) bool
	// UsageOf, if set, gives what a running attempt has used so far.
	UsageOf func(attempt uint64) (peakMemory, cpuNanos int64)
	// FetchingOf, if set, gives how far the inputs of a staged job have come, or nil if it does not wait for them.
	FetchingOf func(workflow int64, step string, index int64) *messages.Progress
	items      records.Items
}

// detail is a request that says how much to include about each job.
type detail interface {
	GetWithResults() bool
	GetBrief() bool
	GetWithOutputs() bool
}

// describe builds the description of a job that has been read, and also returns its approximate size in bytes.
func (j *Jobs) describe(view records.View, step *plan.Step, index int64, read records.Job, want detail) (*messages.Job, int, error) {
	job := &messages.Job{Step: step.Name, Index: index, State: read.State, Error: read.Error, Attempts: read.Attempts, Reused: read.Reused, KeptLog: read.KeptLog}
	if want.GetWithResults() {
		job.Result = read.Result
	}
	if read.DueUnixNano != 0 {
		job.StartsAt = timestamppb.New(time.Unix(0, read.DueUnixNano))
	}
	if read.State == messages.State_STATE_RUNNING && j.ProgressOf != nil {
		job.Progress = j.ProgressOf(j.ID, step.Name, index)
	}
	if read.State == messages.State_STATE_RUNNING && j.IsParked != nil {
		job.Parked = j.IsParked(j.ID, step.Name, index)
	}
	if read.State == messages.State_STATE_RUNNING && j.FetchingOf != nil {
		job.Fetching = j.FetchingOf(j.ID, step.Name, index)
	}
	if read.State == messages.State_STATE_RUNNING && j.UsageOf != nil && len(job.Attempts) > 0 {
		running := job.Attempts[len(job.Attempts)-1]
		running.PeakMemory, running.CpuNanos = j.UsageOf(running.Id)
	}
	size, err := j.addParams(view, step, job, want)
	if err == nil && want.GetWithOutputs() && read.State == messages.State_STATE_SUCCEEDED && step.IsStaged() {
		job.Outputs, err = records.OutputsOf(view, j.ID, records.JobID{Step: step.Number, Index: index}).Files()
		size += frames.FilesSize(job.Outputs)
	}
	size += len(job.Progress.GetNote())
	return job, size + len(step.Name) + 16 + read.Size + len(job.Result), err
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
		step, err := j.step(request.Step)
		if err != nil {
			return nil, err
		}
		at.Step, lastStep = step.Number, step.Number
	}
	if token := request.PageToken; token != "" {
		if _, err := fmt.Sscanf(token, "%d.%d", &at.Step, &at.Index); err != nil || at.Step < 0 || at.Index < 1 {
			return nil, badToken(token)
		}
	}
	response, size, effort := &messages.ListJobsResponse{}, 0, 0
	for ; at.Step <= lastStep; at.Step, at.Index = at.Step+1, 1 {
		step := j.Plan.Steps[at.Step]
		progress, err := records.StepRecordOf(view, j.ID, j.Plan, at.Step)
		if err != nil {
			return nil, err
		}
		jobs := records.JobsOf(view, j.ID, at.Step, progress)
		filter := newFilter(request.States, jobs, progress.Counts)
		last := progress.Counts.Total()
		if request.Index != 0 {
			at.Index, last = max(at.Index, request.Index), min(last, request.Index)
		}
		for ; filter.possible && at.Index <= last; at.Index++ {
			if at.Index, err = filter.next(at.Index); err != nil {
				return nil, err
			}
			if at.Index > last {
				break
			}
			effort++
			if effort > pageEffort || size > pageBytes || len(response.Jobs) == PageSize(request.PageSize, maxJobsPage) {
				response.NextPageToken = fmt.Sprintf("%d.%d", at.Step, at.Index)
				return response, nil
			}
			read, err := jobs.Read(at.Index, request.Brief)
			if err != nil {
				return nil, err
			}
			if !filter.wants(read.State) {
				continue
			}
			job, jobSize, err := j.describe(view, step, at.Index, read, request)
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
	}
	return response, nil
}

// filter picks a step's jobs by state, and passes over those that it can rule out without reading them.
type filter struct {
	// states is empty to pick all jobs.
	states []messages.State
	jobs   *records.StepJobs
	// possible says that the step has a job in one of the states.
	possible bool
}

func newFilter(states []messages.State, jobs *records.StepJobs, c *messages.Counts) filter {
	f := filter{states: states, jobs: jobs}
	for i, n := range [...]int64{c.GetWaiting(), c.GetRunning(), c.GetSucceeded(), c.GetFailed(), c.GetCancelled(), c.GetSkipped()} {
		f.possible = f.possible || n > 0 && f.wants(messages.State_STATE_WAITING+messages.State(i))
	}
	return f
}

func (f filter) wants(state messages.State) bool {
	return len(f.states) == 0 || slices.Contains(f.states, state)
}

// next gives the first index, at or after from, whose job has to be read.
func (f filter) next(from int64) (int64, error) {
	switch {
	case len(f.states) == 0:
		return from, nil
	case len(f.states) == 1 && f.states[0] == messages.State_STATE_RUNNING:
		return f.jobs.NextOpen(from), nil
	}
	placed, err := f.jobs.NextPlaced(from)
	for from < placed && err == nil {
		var rule exception.Range
		rule, err = f.jobs.RuleAt(from)
		if f.wants(rule.Untried()) {
			break
		}
		from = rule.Last + 1
	}
	return min(from, placed), err
}
