package testkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
)

// retryPause is how long a call waits before it tries a leader again.
const retryPause = 100 * time.Millisecond

// Do implements cluster.Client. Like a real client, it tries again until a leader answers.
func (p *Pool) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	return p.do(ctx, nil, request, receive)
}

// do makes a client's request or, if from is set, that of the function which runs there.
func (p *Pool) do(ctx context.Context, from *execution, request proto.Message, receive func(proto.Message) error) (err error) {
	var caller *task
	if h, simulated := actors.HostOf(ctx).(*host); simulated {
		caller = h.task
	} else if actors.HostOf(ctx) != nil {
		return errors.New("a simulated pool cannot be called from a real goroutine; pass Sim.Context() or a context made from it")
	}
	if submit, is := request.(*messages.SubmitRequest); is {
		// Its key may have been drawn at random.
		p.sim.enterFor(caller, submit.GetWorkflow())
	} else {
		p.sim.enterFor(caller, request)
	}
	defer p.sim.wakeAtEndOf(ctx)()
	request = p.prepare(request)
	if over := p.promises.notePick(ctx, request); over != nil {
		defer func() { over(err) }()
	}
	what := fmt.Sprintf("the answer to %s{%v}", proto.MessageName(request).Name(), brief(request))
	switch request.(type) {
	case *messages.WatchRequest, *messages.WatchOutcomesRequest:
		what = cmp.Or(brief(request), "a workflow") + " to end"
	}
	for {
		p.sim.Await("a leader, for "+what, func() bool { return ctx.Err() != nil || p.leader != nil && !p.leader.node.paused })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if read, is := request.(*messages.ReadLogRequest); is && from == nil {
			return p.readLog(read, receive)
		}
		l := p.leader
		wait := func(done <-chan struct{}) error {
			p.sim.Await(what, func() bool { return closed(done) || p.leader != l || ctx.Err() != nil })
			switch {
			case closed(done):
				return nil
			case ctx.Err() != nil:
				return context.Cause(ctx)
			}
			return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the leader is gone")
		}
		var stopped error
		err := p.serve(l, from, request, wait, func(response proto.Message) error {
			p.checkAnswer(request, response)
			request = resumed(request, response)
			stopped = receive(response)
			p.sim.enter()
			return stopped
		})
		if stopped != nil || messages.CodeOf(err) != messages.Refusal_CODE_UNAVAILABLE {
			return err
		}
		until := p.sim.Elapsed() + retryPause
		p.sim.clock.after(retryPause, false, func() {})
		p.sim.Await(what, func() bool { return p.sim.Elapsed() >= until })
	}
}

// prepare gives each submit the key that makes it safe to send again.
func (p *Pool) prepare(request proto.Message) proto.Message {
	// The leader keeps a submitted workflow, and the caller may go on to change its own.
	request = proto.Clone(request)
	switch r := request.(type) {
	case *messages.SubmitRequest:
		return p.prepareSubmit(r)
	case *messages.SubmitManyRequest:
		many := &messages.SubmitManyRequest{}
		for _, submit := range r.Submits {
			many.Submits = append(many.Submits, p.prepareSubmit(submit))
		}
		return many
	case *messages.PutScheduleRequest, *messages.PauseRequest, *messages.SetRequest:
		p.upgrade()
	case *messages.CancelJobsRequest:
		p.upgrade()
	case *messages.RetryJobsRequest:
		p.upgrade()
		p.promises.noteRetry(r.Workflow)
	case *messages.RetryRequest:
		p.upgradeFor(&messages.Workflow{Steps: []*messages.Step{{Needs: r.Needs}}})
		p.promises.noteRetry(r.Workflow)
	}
	return request
}

func (p *Pool) prepareSubmit(r *messages.SubmitRequest) *messages.SubmitRequest {
	p.upgradeFor(r.GetWorkflow())
	p.sim.horizon = max(p.sim.horizon, idleHorizon+r.GetWorkflow().GetCancelWhen().GetDeadline().AsDuration())
	if r.GetKey() == "" {
		r = &messages.SubmitRequest{Workflow: r.GetWorkflow(), Submitter: r.GetSubmitter(), Key: p.sim.newKey()}
	}
	p.promises.noteSnapshot(r)
	return r
}

// checkAnswer holds each thing that a response tells the client to the promises.
func (p *Pool) checkAnswer(request, response proto.Message) {
	if probe, is := request.(*messages.SubmitWithFeaturesRequest); is && probe.Submit == nil {
		return
	}
	switch response := response.(type) {
	case *messages.SubmitManyResponse:
		for _, answer := range response.Answers {
			if answer.Refusal == nil {
				p.promises.answered(answer.Response)
			}
		}
	case *messages.WatchOutcomesResponse:
		for _, answer := range response.Answers {
			if answer.Refusal == nil {
				p.promises.answered(answer.Response)
			}
		}
	default:
		p.promises.answered(response)
	}
}

// resumed gives the request with which a stream goes on after a response, under another leader.
func resumed(request, response proto.Message) proto.Message {
	switch response := response.(type) {
	case *messages.WatchResponse:
		again := proto.CloneOf(request.(*messages.WatchRequest))
		again.Workflow = &messages.WorkflowRef{Id: response.Status.Id}
		again.AfterVersion = response.Version
		return again
	case *messages.WatchOutcomesResponse:
		again := proto.CloneOf(request.(*messages.WatchOutcomesRequest))
		for _, answer := range response.Answers {
			if answer.Refusal != nil || answer.Response.Status.EndedAt != nil {
				again.Workflows = slices.DeleteFunc(again.Workflows, func(id int64) bool { return id == answer.Workflow })
			}
		}
		return again
	}
	return request
}

func brief(request proto.Message) string {
	if r, is := request.(interface{ GetWorkflow() *messages.WorkflowRef }); is && r.GetWorkflow().GetId() != 0 {
		return fmt.Sprintf("workflow %d", r.GetWorkflow().Id)
	}
	return ""
}

func (p *Pool) readLog(request *messages.ReadLogRequest, receive func(proto.Message) error) error {
	for _, piece := range p.logs.of(request.Attempt) {
		if left := piece.NextOffset - request.Offset; left > 0 {
			data := piece.Data[max(0, int64(len(piece.Data))-left):]
			if err := receive(&messages.ReadLogResponse{Stderr: piece.Stderr, Data: data, NextOffset: piece.NextOffset}); err != nil {
				return err
			}
			p.sim.enter()
		}
	}
	return nil
}
