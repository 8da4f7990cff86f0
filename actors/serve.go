package actors

import (
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// awaitChange is answered once a workflow's committed version is above version.
type awaitChange struct {
	version int64
	urgent  bool
}

// Serve answers an API request, on the caller's goroutine, handing each response to send. It blocks
// only in wait, which returns when done is closed or gives the reason why it will wait no longer.
//
// Logs and servers are not its business. It also takes a [*messages.Settings], which it merges and
// commits, and answers an empty [*wire.Tally] with its own. A [*messages.WorkerInfo] comes back once the frames that
// the worker of that name has sent so far are handled, which is how a link bounds the mailboxes.
// After a refusal with the code for unavailable, the request may be sent again.
func (l *Leader) Serve(request proto.Message, wait func(done <-chan struct{}) error, send func(proto.Message) error) error {
	if l.isStopping() {
		return unavailable(errNotLeader)
	}
	var (
		asked    any = request
		workflow int64
		err      error
	)
	switch request := request.(type) {
	case *messages.WatchRequest:
		return l.reader.watch(request, send, func(workflow int64, await awaitChange) (bool, error) {
			_, err := l.ask(workflow, await, wait)
			return true, err
		})
	case *messages.EventsRequest:
		return l.streamEvents(request, wait, send)
	case *messages.SubmitRequest:
		asked, err = newSubmission(request)
	case *messages.SubmitWithFeaturesRequest:
		// The caller must check that the servers support the features, because only it knows the servers.
		if request.Submit == nil {
			return send(&messages.SubmitResponse{})
		}
		asked, err = newSubmission(request.Submit)
	case *messages.UploadRequest:
		asked, err = newUpload(request)
	case *messages.WhyRequest:
		asked, err = read(l.reader.view, query.Why, request)
	case *messages.CancelRequest:
		workflow, err = read(l.reader.view, records.Resolve, request.Workflow)
	case *messages.RetryRequest:
		workflow, err = read(l.reader.view, records.Resolve, request.Workflow)
	case *messages.ForgetRequest:
		workflow = request.Id
	case *wire.Tally:
		return send(l.tally.read())
	case *messages.ListWorkersRequest, *messages.DrainRequest, *messages.Settings, *messages.WorkerInfo:
	default:
		return l.reader.serve(request, send)
	}
	if err != nil {
		return err
	}
	response, err := l.ask(workflow, asked, wait)
	if err != nil {
		return err
	}
	return send(response)
}

// Read answers a request that only reads, where there is no leader. A watch sends what there is and ends.
func Read(view func(read func(View) error) error, request proto.Message, send func(proto.Message) error) error {
	return (&reader{view: view}).serve(request, send)
}

type viewer func(read func(View) error) error

func read[Q, A any](view viewer, answer func(records.View, Q) (A, error), question Q) (result A, err error) {
	err = view(func(v View) error {
		result, err = answer(v, question)
		return err
	})
	return result, err
}

// reader answers from the store alone.
type reader struct {
	view viewer
	// last caches the most recently compiled plan, so that a workflow is not compiled again for each page of its jobs.
	last atomic.Pointer[query.Jobs]
}

func (r *reader) serve(request proto.Message, send func(proto.Message) error) (err error) {
	var response proto.Message
	switch request := request.(type) {
	case *messages.GetWorkflowRequest:
		response, err = read(r.view, query.Workflow, request)
	case *messages.ListWorkflowsRequest:
		response, err = read(r.view, query.Workflows, request)
	case *messages.ListWorkersRequest:
		response, err = read(r.view, query.Workers, request)
	case *messages.ListJobsRequest:
		response, err = read(r.view, r.listJobs, request)
	case *messages.WhyRequest:
		var waits query.Waits
		waits, err = read(r.view, query.Why, request)
		response = waits.Response
	case *messages.WatchRequest:
		return r.watch(request, send, func(int64, awaitChange) (bool, error) { return false, nil })
	default:
		err = messages.Refuse(messages.Refusal_CODE_INVALID, "%s cannot be answered here", proto.MessageName(request).Name())
	}
	if err != nil {
		return err
	}
	return send(response)
}

func (r *reader) jobs(view records.View, ref *messages.WorkflowRef) (*query.Jobs, error) {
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
	return &query.Jobs{ID: last.ID, Plan: last.Plan}, nil
}

func (r *reader) listJobs(view records.View, request *messages.ListJobsRequest) (*messages.ListJobsResponse, error) {
	jobs, err := r.jobs(view, request.Workflow)
	if err != nil {
		return nil, err
	}
	return jobs.List(view, request)
}

// watch reads the store each time that await says there is more. Nothing is queued for it, so a
// slow watcher costs nothing, and it can go on from its version under any leader.
func (r *reader) watch(request *messages.WatchRequest, send func(proto.Message) error, await func(int64, awaitChange) (bool, error)) (err error) {
	jobs := &query.Jobs{}
	if request.WithJobs {
		jobs, err = read(r.view, r.jobs, request.Workflow)
	} else {
		jobs.ID, err = read(r.view, records.Resolve, request.Workflow)
	}
	changes := func(view records.View, after int64) (*messages.WatchResponse, error) {
		return jobs.Changes(view, request, after)
	}
	for after, more := request.AfterVersion, true; more && err == nil; {
		var response *messages.WatchResponse
		if response, err = read(r.view, changes, after); err != nil {
			break
		}
		caughtUp := response.Version == response.Status.Version
		after, more = response.Version, response.Status.EndedAt == nil
		if err = send(response); err == nil && more && caughtUp {
			more, err = await(jobs.ID, awaitChange{after, request.WithJobs})
		}
	}
	return err
}
