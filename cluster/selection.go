package cluster

import (
	"context"

	"github.com/muster/muster/messages"
)

// JobSelection is some jobs of one step, as [Jobs], [JobRange] and [AllJobs] give them. The zero value is no job.
//
// Indexes start at 1, as on the command line, so the input at i of a [Batch] has the index i+1. The step's name may be
// empty if the workflow has only one.
type JobSelection struct {
	jobs *messages.JobSelection
}

// Jobs selects the jobs with these indexes. With none it selects no job.
func Jobs(step string, indexes ...int) JobSelection {
	if len(indexes) == 0 {
		return JobSelection{}
	}
	var ranges []*messages.IndexRange
	for _, index := range indexes {
		if n := len(ranges); n > 0 && ranges[n-1].Last+1 == int64(index) {
			ranges[n-1].Last++
		} else {
			ranges = append(ranges, &messages.IndexRange{First: int64(index), Last: int64(index)})
		}
	}
	return JobSelection{&messages.JobSelection{Step: step, Indexes: ranges}}
}

// JobRange selects the jobs from first to last, both included.
func JobRange(step string, first, last int) JobSelection {
	return JobSelection{&messages.JobSelection{Step: step, Indexes: []*messages.IndexRange{{First: int64(first), Last: int64(last)}}}}
}

// AllJobs selects a whole step, also one that has yet to get its items.
func AllJobs(step string) JobSelection { return JobSelection{&messages.JobSelection{Step: step}} }

// CancelJobs cancels those of the jobs that wait or run, and says how many they were. The workflow goes on without them and
// what needs them, and then ends as cancelled unless a job failed. A job that succeeds before it has stopped stays a success.
func (r *Run) CancelJobs(ctx context.Context, jobs JobSelection, reason string) (int, error) {
	if jobs.jobs == nil {
		return 0, nil
	}
	response, err := messages.Call(ctx, r.client, &messages.CancelJobsRequest{Workflow: r.ref(), Jobs: jobs.jobs, Reason: reason})
	return int(response.GetCancelled()), err
}

// RetryJobs is [Run.Retry] for those of the jobs that failed, were cancelled or were skipped, and says how many they were.
// What was skipped for them is revived too, and all other jobs stay as they are. The options change the jobs' step.
func (r *Run) RetryJobs(ctx context.Context, jobs JobSelection, options ...Option) (int, error) {
	change, err := changeOf("RetryJobs", options)
	if err != nil || jobs.jobs == nil {
		return 0, err
	}
	response, err := messages.Call(ctx, r.client, &messages.RetryJobsRequest{Workflow: r.ref(), Jobs: jobs.jobs, Change: change})
	return int(response.GetRevived()), err
}
