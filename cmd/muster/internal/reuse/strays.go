package reuse

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	mostStraysNamed = 5
	pageSize        = 10_000
)

// Strays lists the files that earlier runs of a workflow made for jobs that its run with this status lacked or skipped.
func Strays(ctx context.Context, client messages.Client, workflow *messages.Workflow, status *messages.WorkflowStatus) ([]string, error) {
	ref := &messages.WorkflowRef{Id: status.Id}
	project := workflow.Project
	workflow, err := files.AsPlanned(workflow)
	if err == nil {
		workflow, err = withLateItems(ctx, client, workflow, ref)
	}
	if err != nil {
		return nil, err
	}
	jobs, err := actors.Preview(workflow)
	if err != nil {
		return nil, err
	}
	skipped := map[string][]bool{}
	if status.Counts.GetSkipped() > 0 {
		if skipped, err = skippedJobs(ctx, client, ref); err != nil {
			return nil, err
		}
	}
	return files.Strays(project, status.Name, func(yield func(string) bool) {
		for job := range jobs {
			if marks := skipped[job.Step]; job.Index < int64(len(marks)) && marks[job.Index] {
				continue
			}
			for _, path := range outputsOf(job) {
				if !yield(path) {
					return
				}
			}
		}
	})
}

// withLateItems gives the workflow with the items that its steps with each.from turned out to have.
func withLateItems(ctx context.Context, client messages.Client, workflow *messages.Workflow, ref *messages.WorkflowRef) (*messages.Workflow, error) {
	isLate := func(step *messages.Step) bool { return step.Each.GetFrom() != "" }
	if !slices.ContainsFunc(workflow.Steps, isLate) {
		return workflow, nil
	}
	workflow = proto.CloneOf(workflow)
	for _, step := range workflow.Steps {
		if !isLate(step) {
			continue
		}
		var items []string
		for job, err := range pages.Jobs(ctx, client, &messages.ListJobsRequest{Workflow: ref, Step: step.Name, PageSize: pageSize}) {
			if err != nil {
				return nil, err
			}
			for _, param := range job.Params {
				items = append(items, param.Value)
			}
		}
		setItems(step, items)
	}
	return workflow, nil
}

// skippedJobs marks, for each step, the indexes of its jobs that were skipped.
func skippedJobs(ctx context.Context, client messages.Client, ref *messages.WorkflowRef) (map[string][]bool, error) {
	skipped := map[string][]bool{}
	request := &messages.ListJobsRequest{Workflow: ref, States: []messages.State{messages.State_STATE_SKIPPED}, Brief: true, PageSize: pageSize}
	for job, err := range pages.Jobs(ctx, client, request) {
		if err != nil {
			return nil, err
		}
		marks := skipped[job.Step]
		marks = append(marks, make([]bool, max(0, int(job.Index)+1-len(marks)))...)
		marks[job.Index] = true
		skipped[job.Step] = marks
	}
	return skipped, nil
}

// DescribeStrays tells of one stray file or more, in a line.
func DescribeStrays(strays []string) string {
	return fmt.Sprintf("kept %s that earlier runs made for jobs now removed or skipped: %s",
		terminal.Count(int64(len(strays)), "output"), listFirst(strays, mostStraysNamed))
}
