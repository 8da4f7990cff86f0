package testkit

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file does what a leader's server does about staged files. The leader's own guards decide what a job may reach.

// serveClient makes one try at a client's request.
func (p *Pool) serveClient(l *leader, request proto.Message, wait func(<-chan struct{}) error, send func(proto.Message) error) error {
	var response proto.Message
	var err error
	switch request := request.(type) {
	case *messages.SendFilesRequest:
		response, err = p.stored.send(l.arriving, request)
	case *messages.ReadFilesRequest:
		response, err = p.stored.read(request)
	case interface{ GetWorkflow() *messages.Workflow }:
		err = p.checkFilesSent(request.GetWorkflow())
	}
	switch {
	case err != nil:
		return err
	case response != nil:
		return send(response)
	}
	return l.actors.Serve(request, wait, send)
}

func (p *Pool) checkFilesSent(workflow *messages.Workflow) error {
	if workflow.GetStagedFiles() == nil {
		return nil
	}
	files, err := actors.SnapshotOf(p.data, workflow)
	if missing := p.stored.firstMissing(files...); missing != nil {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "the staged file %s has not been sent", missing.Path)
	}
	return err
}

// serveJobFiles answers a worker's request about a staged job.
func (p *Pool) serveJobFiles(l *leader, e *execution, request proto.Message) (proto.Message, error) {
	switch request := request.(type) {
	case *wire.ReadJobFilesRequest:
		if err := l.actors.MayReadFiles(request); err != nil {
			return nil, err
		}
		return p.stored.read(request.Read)
	case *wire.SendJobFilesRequest:
		if err := l.actors.MaySendFiles(request.Job); err != nil {
			return nil, err
		}
		return p.stored.send(l.arriving, request.Send)
	}
	opened, err := p.openJob(l, request.(*wire.OpenJobRequest))
	if err == nil {
		p.promises.checkGiven(e, opened.Inputs)
		p.promises.checkReusedStaged(e, opened.Reuse)
	}
	return opened, err
}

func (p *Pool) openJob(l *leader, request *wire.OpenJobRequest) (opened *wire.OpenJobResponse, err error) {
	// The answer is only a read, so it never waits.
	err = l.actors.Serve(request, nil, func(response proto.Message) error {
		opened = response.(*wire.OpenJobResponse)
		return nil
	})
	if err != nil || p.stored.firstMissing(opened.GetReuse().GetOutputs()...) == nil {
		return opened, err
	}
	request = proto.CloneOf(request)
	request.MustRun = "its stored outputs are gone"
	return p.openJob(l, request)
}
