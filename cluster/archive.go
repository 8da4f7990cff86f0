package cluster

import (
	"context"
	"errors"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/backup"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/logs"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/server"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages"
)

// Archive is the directory of a node that is not running. It is safe for concurrent use.
type Archive struct {
	dir    string
	state  *state.ReadOnly
	logs   *logs.Store
	files  *archivedFiles
	closed atomic.Bool
}

// Inspect opens a directory for reading, and keeps a node from starting there until Close. It fails with [ErrLocked] or
// [ErrNoState]. One server of several may lag behind the others, and holds only the logs from when it led.
func Inspect(dir string) (*Archive, error) {
	stored, err := state.OpenReadOnly(dir)
	if err != nil {
		return nil, err
	}
	output, err := logs.OpenReadOnly(dir)
	if err != nil {
		return nil, errors.Join(err, stored.Close())
	}
	return &Archive{dir: dir, state: stored, logs: output, files: &archivedFiles{}}, nil
}

// Do implements [Client] for the requests that only read. A watch sends what there is and ends.
func (a *Archive) Do(ctx context.Context, request proto.Message, receive func(response proto.Message) error) error {
	if a.closed.Load() {
		return ErrClosed
	}
	err := a.read(ctx, request, receive)
	if errors.Is(err, state.ErrClosed) || errors.Is(err, logs.ErrClosed) {
		return ErrClosed
	}
	return err
}

func (a *Archive) read(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, err := rpc.Streams(request); err != nil {
		return err
	}
	switch request := request.(type) {
	case *messages.BackupRequest:
		keys, err := credentials.LoadKeys(a.dir)
		if err != nil {
			return err
		}
		contents := backup.Contents{Keys: keys, WithKeys: !request.GetWithoutKeys(), Read: a.readFiles, WithFiles: request.GetWithFiles()}
		return backup.Send(ctx, a.state, contents, receive)
	case *messages.ReadFilesRequest:
		response, err := a.readFiles(ctx, request)
		if err != nil {
			return err
		}
		return receive(response)
	case *messages.ReadLogRequest:
		if err := server.RefuseForgotten(a.state.View, request.GetWorkflow()); err != nil {
			return err
		}
		return server.ReadStoredLog(ctx, a.logs, request, receive)
	case *messages.GetWorkflowRequest, *messages.ListWorkflowsRequest, *messages.ListJobsRequest, *messages.WatchRequest,
		*messages.WatchOutcomesRequest, *messages.WhyRequest, *messages.ListWorkersRequest, *messages.ListSchedulesRequest, *messages.GetUsageRequest:
		return actors.Read(a.state.View, request, receive)
	}
	return messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"no node is running in %s, and without one only workflows, logs, workers and schedules can be read; start one there", a.dir)
}

// Close may be called again.
func (a *Archive) Close() error {
	a.closed.Store(true)
	a.files.close()
	return errors.Join(a.logs.Close(), a.state.Close())
}
