package files

import (
	"context"

	"github.com/muster/muster/cluster/internal/delivery"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/snapshot"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type (
	// Snapshot is the submitter's files that a staged workflow may read.
	Snapshot = snapshot.Snapshot
	// Delivery writes the outputs of a staged workflow into a folder.
	Delivery = delivery.Delivery
	// Moved counts what a transfer has moved.
	Moved = transfer.Moved
)

// TakeSnapshot finds and hashes the files on this machine that a staged workflow may read. It does not change the workflow.
func TakeSnapshot(ctx context.Context, workflow *messages.Workflow) (*Snapshot, error) {
	return snapshot.Take(ctx, filesys.Local, workflow)
}

// AsPlanned gives a workflow in the form that a leader checks and plans, which differs only for a staged one.
func AsPlanned(workflow *messages.Workflow) (*messages.Workflow, error) {
	return snapshot.AsPlanned(workflow)
}

// Upload stores files whose hashes are known already, each from its path on this machine. It returns once they are safe.
func Upload(ctx context.Context, to messages.Client, local []*messages.StagedFile) error {
	return transfer.Upload(ctx, to, local)
}

// Download writes the content of a stored file to a path on this machine, and checks it. It does not sync the file.
func Download(ctx context.Context, from messages.Client, file *messages.StagedFile, path string) error {
	return transfer.Download(ctx, from, file, path)
}

// FindLargeAnswer gives the stored file that holds the answer of a resident job, or nil. Only a success whose result has no bytes
// at all, not even the one for its kind, can have one.
func FindLargeAnswer(ctx context.Context, from messages.Client, workflow int64, step string, index int64) (*messages.StagedFile, error) {
	request := &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: workflow}, Step: step, Index: index, Brief: true, WithOutputs: true}
	page, err := messages.Call(ctx, from, request)
	for _, job := range page.GetJobs() {
		for _, file := range job.Outputs {
			if file.Path == wire.LargeResult {
				return file, nil
			}
		}
	}
	return nil, err
}
