// Package resume decides whether a run goes on with an earlier workflow. It only reads, so it can
// look at a directory before a node starts the jobs that wait there.
package resume

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/messages"
)

// Earlier is a workflow to go on with.
type Earlier struct {
	Status *messages.WorkflowStatus
	// Outdated says that the workflow given is to be submitted as its update. Otherwise it is retried.
	Outdated bool
	// Unrelated says that it is outdated, and has no command in common with the workflow given.
	Unrelated bool
	// Needs is the override to retry it with, or nil.
	Needs *messages.Needs
	// Remaining is the steps that may yet run, with the needs that they will have.
	Remaining []*messages.Step
	// Notes name the settings that were given anew and will not take effect.
	Notes []string
	// Leased counts the exclusive jobs that are recorded as running.
	Leased int64
}

// MismatchError says that the workflow to resume runs other jobs than the one given.
type MismatchError struct {
	Status     *messages.WorkflowStatus
	difference string
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("cannot resume %s: %s", report.Title(e.Status), e.difference)
}

// Find gives the workflow that ref names, or nil if there is none. One whose commands or items differ from
// those given is a [*MismatchError].
func Find(ctx context.Context, client messages.Client, ref *messages.WorkflowRef, given *messages.Workflow) (*Earlier, error) {
	stored, err := lookUp(ctx, client, ref)
	if stored == nil {
		return nil, err
	}
	if given, err = cluster.AsStored(given); err != nil {
		return nil, err
	}
	if found := difference(stored.Spec, given); found != "" {
		return nil, &MismatchError{Status: stored.Status, difference: found}
	}
	return resumable(stored, given), nil
}

// lookUp gives nil if there is no such workflow.
func lookUp(ctx context.Context, client messages.Client, ref *messages.WorkflowRef) (*messages.GetWorkflowResponse, error) {
	stored, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: ref, WithSteps: true, WithSpec: true})
	if messages.CodeOf(err) == messages.Refusal_CODE_NOT_FOUND {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return stored, nil
}

// resumable describes the retry of a stored workflow that runs the same jobs as the one given.
func resumable(stored *messages.GetWorkflowResponse, given *messages.Workflow) *Earlier {
	if stored.SubmittedSpec != nil {
		given = proto.CloneOf(given)
	}
	kept := keepChanges(stored, given)
	earlier := &Earlier{Status: stored.Status, Needs: changeNeeds(stored.Spec, given, stored.Steps), Leased: leased(stored)}
	earlier.Notes = append(kept, ignoredSettings(stored, given)...)
	for i, step := range stored.Spec.Steps {
		if stored.Steps[i].State != messages.State_STATE_SUCCEEDED {
			step.Name = stored.Steps[i].Name
			earlier.Remaining = append(earlier.Remaining, step)
		}
	}
	return earlier
}

func leased(stored *messages.GetWorkflowResponse) (jobs int64) {
	for i, step := range stored.Spec.Steps {
		if step.Exclusive {
			jobs += stored.Steps[i].Counts.GetRunning()
		}
	}
	return jobs
}

// Latest gives the newest workflow that no job submitted, or nil.
func Latest(ctx context.Context, client messages.Client) (*messages.WorkflowStatus, error) {
	for status, err := range pages.Workflows(ctx, client, false) {
		if status.GetParent() == nil {
			return status, err
		}
	}
	return nil, nil
}

// Unfinished gives a workflow, other than the one with the id except, that a new run must not
// disturb or bury: one that has not ended, or the latest if it stopped short of some jobs. A workflow
// whose jobs have all had their turn is finished, even if some failed.
func Unfinished(ctx context.Context, client messages.Client, except int64) (*messages.WorkflowStatus, error) {
	for status, err := range pages.Workflows(ctx, client, true) {
		if err != nil || status.Id != except && status.Parent == nil {
			return status, err
		}
	}
	if except != 0 {
		return nil, nil
	}
	latest, err := Latest(ctx, client)
	stoppedShort := latest.GetState() == messages.State_STATE_CANCELLED ||
		latest.GetState() == messages.State_STATE_FAILED && latest.Counts.GetCancelled()+latest.Counts.GetSkipped() > 0
	if err != nil || !stoppedShort {
		return nil, err
	}
	return latest, nil
}
