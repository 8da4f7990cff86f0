package cluster

import (
	"context"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/delivery"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/snapshot"
	"github.com/muster/muster/messages"
)

// Stage lets a workflow's commands run on workers that share no disk with this program. The submit sends the files that
// they read, each job runs in an empty folder of its own, and [Run.Fetch] brings back their [Outputs].
//
// Paths start at the current directory or, if the first command with files has an absolute [Dir], there. They may not
// leave that folder, and absolute ones are left to the worker. A job reads the files that its command names, its [Inputs]
// and the outputs of the steps above it. Functions run as they always do.
func Stage() Option {
	return Option{name: "Stage", workflow: func(r *messages.SubmitRequest) { r.Workflow.Stage = true }}
}

// diskHolder is a client whose submitter has a disk other than this machine's, as in a simulation.
type diskHolder interface{ SubmitterDisk() filesys.Disk }

func diskOf(to Client) filesys.Disk {
	if holder, is := to.(diskHolder); is {
		return holder.SubmitterDisk()
	}
	return filesys.Local
}

// withFilesSent sends the files of a staged workflow, and gives a copy of the request that lists them.
func withFilesSent(ctx context.Context, to Client, request *messages.SubmitRequest) (*messages.SubmitRequest, error) {
	taken, err := snapshot.Take(ctx, diskOf(to), request.Workflow)
	if err != nil {
		return nil, err
	}
	if _, err := taken.Send(ctx, to, nil); err != nil {
		return nil, err
	}
	request = client.ShallowCopy(request)
	request.Workflow = taken.Workflow
	return request, nil
}

// Fetch writes the outputs of a workflow that was submitted with [Stage] into a folder, each by a rename. It does not wait,
// and takes those of the jobs that have succeeded so far. What is there already is not downloaded again. A file that Muster
// did not make is moved to NAME.aside-1, and the unchanged earlier output of a job that has failed is removed.
func (r *Run) Fetch(ctx context.Context, folder string) error {
	outputs := delivery.Delivery{Client: r.client, Folder: folder, Disk: diskOf(r.client)}
	return outputs.Fetch(ctx, r.ID(), "")
}
