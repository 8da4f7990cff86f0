// Package reads answers the API's reads and watches from the store, on the caller's goroutine. Package query works out
// each answer; this one takes the snapshots, and waits for changes.
package reads

import (
	"errors"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/board"
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/watchers"
	"github.com/muster/muster/messages"
)

type (
	// Viewer calls read with a snapshot of the store.
	Viewer = func(read func(records.View) error) error
	// Wait blocks until done is closed, or gives the reason why it will wait no longer.
	Wait = func(done <-chan struct{}) error
	// Send hands one response to the caller.
	Send = func(proto.Message) error
)

// Reader is safe for concurrent use.
type Reader struct {
	// Board is what workers say of the running jobs. It stays empty where there is no leader.
	Board board.Board

	view Viewer
	// watchers is nil where there is no leader. A watch then sends what there is and ends.
	watchers *watchers.Registry
	// last caches the most recently compiled plan, so that a workflow is not compiled again for each page of its jobs.
	last atomic.Pointer[query.Jobs]
}

// New makes a reader. The registry is nil where there is no leader, and so nothing to wait for.
func New(view Viewer, registry *watchers.Registry) *Reader {
	return &Reader{view: view, watchers: registry}
}

// Serve answers a request that only reads, and refuses any other. It blocks only in wait.
func (r *Reader) Serve(request proto.Message, wait Wait, send Send) (err error) {
	var response proto.Message
	switch request := request.(type) {
	case *messages.GetWorkflowRequest:
		response, err = read(r, r.workflow, request)
	case *messages.ListWorkflowsRequest:
		response, err = read(r, query.Workflows, request)
	case *messages.ListWorkersRequest:
		response, err = read(r, query.Workers, request)
	case *messages.ListSchedulesRequest:
		response, err = read(r, query.Schedules, request)
	case *messages.ListJobsRequest:
		response, err = read(r, r.listJobs, request)
	case *messages.GetUsageRequest:
		response, err = read(r, query.Usage, request)
	case *messages.WhyRequest:
		var waits query.Waits
		waits, err = r.Why(request)
		response = waits.Response
	case *messages.WatchRequest:
		return r.watch(request, wait, send)
	case *messages.WatchOutcomesRequest:
		return r.watchOutcomes(request, wait, func(response *messages.WatchOutcomesResponse) error { return send(response) })
	default:
		err = messages.Refuse(messages.Refusal_CODE_INVALID, "%s cannot be answered here", proto.MessageName(request).Name())
	}
	if err != nil {
		return err
	}
	return send(response)
}

// Resolve gives the id of the workflow that ref names.
func (r *Reader) Resolve(ref *messages.WorkflowRef) (int64, error) {
	return read(r, records.Resolve, ref)
}

// Why gives as much of the answer to Why as the store knows.
func (r *Reader) Why(request *messages.WhyRequest) (query.Waits, error) {
	return read(r, r.why, request)
}

// read answers a question from one snapshot.
func read[Q, A any](r *Reader, answer func(records.View, Q) (A, error), question Q) (result A, err error) {
	err = r.view(func(view records.View) error {
		result, err = answer(view, question)
		return err
	})
	return result, err
}

func (r *Reader) jobs(view records.View, ref *messages.WorkflowRef) (*query.Jobs, error) {
	status, err := records.Find(view, ref)
	if err != nil {
		return nil, err
	}
	last := r.last.Load()
	if last == nil || last.ID != status.Id {
		compiled, err := records.PlanOf(view, status.Id)
		if err != nil {
			return nil, err
		}
		last = &query.Jobs{ID: status.Id, Plan: compiled}
		r.last.Store(last)
	}
	return &query.Jobs{ID: last.ID, Plan: last.Plan, Board: &r.Board}, nil
}

func (r *Reader) listJobs(view records.View, request *messages.ListJobsRequest) (*messages.ListJobsResponse, error) {
	jobs, err := r.jobs(view, request.Workflow)
	if err != nil {
		return nil, err
	}
	if request.Step == "" && (request.FromIndex != 0 || len(request.Indexes) > 0 || request.WithInvocation) {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "from_index, indexes and with_invocation need step")
	}
	if request.WithInvocation && (request.Index == 0 || request.Brief || len(request.Indexes) > 0) {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "with_invocation needs index, and goes with neither brief nor indexes")
	}
	if len(request.Indexes) > 0 {
		return jobs.ListPicked(view, request)
	}
	response, err := jobs.List(view, request)
	if err == nil && request.WithInvocation && len(response.Jobs) > 0 {
		response.Jobs[0].Invocation, err = jobs.Invocation(view, response.Jobs[0])
	}
	return response, err
}

// AsRefusal gives an error in the form in which a response can carry it, for a call that answers many requests.
func AsRefusal(err error) *messages.Refusal {
	refusal := &messages.Refusal{}
	if cause, is := errors.AsType[*messages.Refusal](err); is {
		refusal = proto.CloneOf(cause)
	}
	refusal.Message = err.Error()
	return refusal
}
