package files

import (
	"context"

	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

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

// AppendContent appends the content of a stored file, which it checks.
func AppendContent(ctx context.Context, from messages.Client, file *messages.StagedFile, to []byte) ([]byte, error) {
	list, err := transfersOf(file)
	if err != nil {
		return nil, err
	}
	var whole []byte
	create := func(transfer.File) (transfer.Target, error) {
		target := &buffered{kept: func(content []byte) { whole = content }}
		target.Grow(len(to) + int(file.Size))
		target.Write(to)
		return target, nil
	}
	err = transfer.Pull(ctx, transfer.ReadFrom(from), list, create, transfer.Options{Inline: true})
	return whole, err
}
