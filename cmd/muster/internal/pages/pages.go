// Package pages turns the API's paged lists into sequences that hold one page at a time.
package pages

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// Jobs lists the jobs that request selects. An error ends the sequence.
func Jobs(ctx context.Context, client messages.Client, request *messages.ListJobsRequest) iter.Seq2[*messages.Job, error] {
	return all(func(token string) ([]*messages.Job, string, error) {
		next := proto.CloneOf(request)
		next.PageToken = token
		page, err := messages.Call(ctx, client, next)
		return page.GetJobs(), page.GetNextPageToken(), err
	})
}

// Job reads one job. With no step, it is the first with that index.
func Job(ctx context.Context, client messages.Client, workflow int64, step string, index int64) (*messages.Job, error) {
	return OneJob(ctx, client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: workflow}, Step: step, Index: index})
}

// JobWithResult is like [Job], and also reads the job's result.
func JobWithResult(ctx context.Context, client messages.Client, workflow int64, step string, index int64) (*messages.Job, error) {
	return OneJob(ctx, client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: workflow}, Step: step, Index: index, WithResults: true})
}

// OneJob reads the first job that a request with an index selects.
func OneJob(ctx context.Context, client messages.Client, request *messages.ListJobsRequest) (*messages.Job, error) {
	for job, err := range Jobs(ctx, client, request) {
		return job, err
	}
	return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "workflow %d has no such job with the index %d", request.Workflow.Id, request.Index)
}

// Workflows lists all workflows, or those that have not ended, newest first. An error ends the sequence.
func Workflows(ctx context.Context, client messages.Client, live bool) iter.Seq2[*messages.WorkflowStatus, error] {
	return cluster.List(ctx, client, &messages.ListWorkflowsRequest{Live: live})
}

// Workers lists the pool by name. An error ends the sequence.
func Workers(ctx context.Context, client messages.Client) iter.Seq2[*messages.WorkerStatus, error] {
	return all(func(token string) ([]*messages.WorkerStatus, string, error) {
		page, err := messages.Call(ctx, client, &messages.ListWorkersRequest{PageToken: token})
		return page.GetWorkers(), page.GetNextPageToken(), err
	})
}

// Schedules lists the schedules by name. An error ends the sequence.
func Schedules(ctx context.Context, client messages.Client) iter.Seq2[*messages.ScheduleStatus, error] {
	return all(func(token string) ([]*messages.ScheduleStatus, string, error) {
		page, err := messages.Call(ctx, client, &messages.ListSchedulesRequest{PageToken: token})
		return page.GetSchedules(), page.GetNextPageToken(), err
	})
}

// Usage lists what the jobs of each step used, or those of the one that is named. An error ends the sequence.
func Usage(ctx context.Context, client messages.Client, workflow *messages.WorkflowRef, step string) iter.Seq2[*messages.StepUsage, error] {
	return all(func(token string) ([]*messages.StepUsage, string, error) {
		page, err := messages.Call(ctx, client, &messages.GetUsageRequest{Workflow: workflow, Step: step, PageToken: token})
		return page.GetSteps(), page.GetNextPageToken(), err
	})
}

func all[T any](fetch func(token string) (page []*T, next string, err error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for token := ""; ; {
			page, next, err := fetch(token)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, element := range page {
				if !yield(element, nil) {
					return
				}
			}
			token = next
			if token == "" {
				return
			}
		}
	}
}
