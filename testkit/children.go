package testkit

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// DoForJob implements [actors.Delegate].
func (e *execution) DoForJob(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	return e.executor.pool.do(ctx, e, request, receive)
}

// serve makes one try at a request, for a client or, if from is set, for the function that runs there.
func (p *Pool) serve(l *leader, from *execution, request proto.Message, wait func(<-chan struct{}) error, send func(proto.Message) error) error {
	if from == nil {
		return p.serveClient(l, request, wait, send)
	}
	caller := &wire.Caller{Workflow: from.Workflow, Attempt: from.Attempt, Instance: from.executor.worker.info.Instance}
	wrapped, err := caller.Wrap(request)
	if err != nil {
		return err
	}
	if wrapped.GetSubmit() != nil {
		p.upgrade()
	}
	err = l.actors.Serve(wrapped, wait, func(response proto.Message) error {
		body := response.(*wire.ForJobResponse).Unwrap()
		if submitted, is := body.(*messages.SubmitResponse); is && wrapped.GetSubmit() != nil {
			p.promises.gotChild(from, wrapped.GetSubmit().Key, submitted.Id)
		}
		return send(body)
	})
	if read := wrapped.GetReadLog(); read != nil && err == nil && p.promises.ranIn(read.Workflow, read.Attempt) {
		return p.readLog(read, send)
	}
	return err
}
