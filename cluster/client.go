package cluster

import (
	"context"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/messages"
)

// maxResubmits is how often a watch submits its workflow again.
const maxResubmits = 5

// Client is a way to a cluster: a [*Node], a [*Remote], an [*Archive] or a simulated pool.
type Client = messages.Client

// Submit returns once the workflow is committed. A request that has no key is given a new one, so that no retry makes
// a second workflow, and sends large tables of items ahead in pieces. It does not change the request.
//
// For a workflow with stage and no staged_files, it first sends the files that the jobs read. See [Stage].
func Submit(ctx context.Context, to Client, request *messages.SubmitRequest) (*messages.SubmitResponse, error) {
	if workflow := request.GetWorkflow(); workflow.GetStage() && workflow.StagedFiles == nil {
		var err error
		if request, err = withFilesSent(ctx, to, request); err != nil {
			return nil, err
		}
	}
	if job, isJob := to.(jobClient); isJob && request.GetKey() == "" {
		return submitChild(ctx, job, request)
	}
	return client.Submit(ctx, to, request, func() string { return newKey(ctx, to) })
}

// AsStored gives a workflow as a cluster stores it after [Submit], with digests in place of its large tables of items.
// That is the form in which it can be compared with the spec of an earlier workflow. It does not change the one given.
func AsStored(workflow *messages.Workflow) (*messages.Workflow, error) {
	stored, _, err := client.Separate(&messages.SubmitRequest{Workflow: workflow})
	return stored, err
}

// Watch hands receive a workflow's status, now and after changes, until the workflow has ended or receive fails.
//
// A cluster that was restored from a backup may no longer know the workflow. If resubmit is not nil, Watch then submits
// it, at most five times, and follows the new workflow from its start; the id in the status changes. A workflow that was
// removed on purpose is not submitted again.
func Watch(ctx context.Context, from Client, request *messages.WatchRequest, resubmit *messages.SubmitRequest, receive func(*messages.WatchResponse) error) error {
	var key string
	for resubmits := 0; ; resubmits++ {
		var receiveErr error
		err := messages.Stream(ctx, from, request, func(response *messages.WatchResponse) error {
			key, receiveErr = response.GetStatus().GetKey(), receive(response)
			return receiveErr
		})
		if _, isChild := from.(jobClient); isChild {
			// A restore ends the parent's attempt, and the next one submits the child again.
			return err
		}
		if resubmit == nil || receiveErr != nil || resubmits == maxResubmits || messages.CodeOf(err) != messages.Refusal_CODE_NOT_FOUND {
			return err
		}
		if resubmit.GetKey() == "" {
			// Reuse the lost workflow's key, so that others who wait for the same workflow all get one new copy of it.
			resubmit = client.ShallowCopy(resubmit)
			resubmit.Key = key
		}
		submitted, err := Submit(ctx, from, resubmit)
		if err != nil {
			return err
		}
		request = client.ShallowCopy(request)
		request.Workflow, request.AfterVersion = &messages.WorkflowRef{Id: submitted.GetId()}, 0
	}
}
