package client

import (
	"context"
	"errors"
	"math"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// DoForJob is [Retrier.Do] on behalf of a running function. It never gives up for want of a leader, because a running job
// outlasts any outage, and the worker's link already logs that.
func (r Retrier) DoForJob(ctx context.Context, caller *wire.Caller, request proto.Message, receive func(proto.Message) error, try rpc.Serve) error {
	r.Patience = math.MaxInt64
	r.Logger = hclog.NewNullLogger()
	return r.Do(ctx, request, receive, forJob(caller, try))
}

// forJob makes each try a request of the caller. It lies beneath the retries, which know how to resume the request inside.
func forJob(caller *wire.Caller, try rpc.Serve) rpc.Serve {
	return func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
		switch request.(type) {
		case *wire.OpenJobRequest, *wire.ReadJobFilesRequest, *wire.SendJobFilesRequest:
			// These name their caller themselves.
			return try(ctx, request, send)
		}
		wrapped, err := caller.Wrap(request)
		if err != nil {
			return err
		}
		return try(ctx, wrapped, func(response proto.Message) error {
			body := response.(*wire.ForJobResponse).Unwrap()
			if body == nil {
				return errors.New("the server's answer is empty")
			}
			return send(body)
		})
	}
}

// DoForJob is [Remote.Do] on behalf of a running function.
func (r *Remote) DoForJob(ctx context.Context, caller *wire.Caller, request proto.Message, receive func(proto.Message) error) error {
	return r.retrier.DoForJob(ctx, caller, request, receive, func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
		greeted := false
		err := r.with(ctx, func(s *session) error {
			greeted = true
			return s.conn.Do(ctx, request, send)
		})
		if !greeted && messages.CodeOf(err) == messages.Refusal_CODE_DENIED {
			// The first release's own advice is to use a client's token, which a job must not be given.
			return messages.Refuse(messages.Refusal_CODE_DENIED,
				"a server refused the worker's token: either that has been replaced, or the server is too old for children and staged jobs, and must be upgraded")
		}
		return err
	})
}
