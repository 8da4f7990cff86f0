package cluster

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/ownersocket"
	"github.com/muster/muster/messages"
)

// ConnectPrivate gives a client of the private node that runs in dir, through a socket that only the directory's owner
// can open. While no node runs there, reads are answered from the directory, so that a caller who follows a workflow
// learns its end even if the node closes just then. The context bounds only the connecting.
func ConnectPrivate(ctx context.Context, dir string, options ...ConnectOption) (*Remote, error) {
	var config connectConfig
	for _, option := range options {
		option(&config)
	}
	if len(config.servers) > 0 {
		return nil, invalid("a private node has no servers to choose from")
	}
	life, end := context.WithCancelCause(context.Background())
	retrier := client.Retrier{Life: life, Patience: config.patience, Logger: orSilent(config.logger)}
	private := &privateClient{dir: dir, caller: ownersocket.NewCaller(dir), retrier: retrier, end: end}
	if _, err := messages.Call(ctx, private, &messages.ListWorkflowsRequest{PageSize: 1}); err != nil {
		private.Close()
		return nil, err
	}
	return &Remote{private}, nil
}

type privateClient struct {
	dir     string
	caller  *ownersocket.Caller
	retrier client.Retrier
	end     context.CancelCauseFunc
}

func (p *privateClient) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	return p.retrier.Do(ctx, request, receive, p.try)
}

func (p *privateClient) try(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	answered := false
	err := p.caller.Try(ctx, request, func(response proto.Message) error {
		answered = true
		return receive(response)
	})
	// A stream that was cut off must go on from where it was, which the next try does.
	if answered || !errors.Is(err, ErrUnreachable) {
		return err
	}
	archive, openErr := Inspect(p.dir)
	if errors.Is(openErr, ErrLocked) {
		return err
	} else if openErr != nil {
		return openErr
	}
	defer func() { _ = archive.Close() }()
	if !holdsAnswer(ctx, archive, request) {
		return err
	}
	return archive.Do(ctx, request, receive)
}

// holdsAnswer reports whether a stopped directory gives the answer that its node would.
func holdsAnswer(ctx context.Context, archive *Archive, request proto.Message) bool {
	switch request := request.(type) {
	case *messages.GetWorkflowRequest, *messages.ListWorkflowsRequest, *messages.ListJobsRequest, *messages.ReadLogRequest,
		*messages.WhyRequest, *messages.ListWorkersRequest, *messages.GetUsageRequest:
		return true
	case *messages.WatchRequest:
		stored, err := messages.Call(ctx, archive, &messages.GetWorkflowRequest{Workflow: request.Workflow})
		return err != nil || stored.Status.EndedAt != nil
	}
	return false
}

func (p *privateClient) Close() {
	p.end(ErrClosed)
	p.caller.Close()
}
