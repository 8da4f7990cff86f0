package actors

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/blame"
	"github.com/muster/muster/actors/internal/reads"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/watchers"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Serve answers an API request, on the caller's goroutine, handing each response to send. It blocks
// only in wait, which returns when done is closed or gives the reason why it will wait no longer.
// Logs and servers are not its business. After a refusal with the code for unavailable, the request may be sent again.
//
// For programs written against the first release, it also takes a [*messages.Settings] for [Leader.Configure], a
// [*wire.Tally] for [Leader.Tally] and a [*messages.WorkerInfo] for [Leader.CatchUp].
func (l *Leader) Serve(request proto.Message, wait func(done <-chan struct{}) error, send func(proto.Message) error) error {
	if l.isStopping() {
		return unavailable(errNotLeader)
	}
	switch request := request.(type) {
	case *messages.EventsRequest:
		return l.listeners.Stream(request, wait, send)
	case *messages.SubmitManyRequest:
		return l.submitMany(request, wait, send)
	case *messages.SubmitWithFeaturesRequest:
		// The caller must check that the servers support the features, because only it knows the servers.
		if request.Submit == nil {
			return send(&messages.SubmitResponse{})
		}
		return l.Serve(request.Submit, wait, send)
	case *wire.OpenJobRequest:
		return l.openJob(request, send)
	case *wire.ForJobRequest:
		return l.serveForJob(request, wait, send)
	case *messages.RetryRequest:
		if err := l.openParentOf(request.Workflow, wait); err != nil {
			return err
		}
	case *messages.RetryJobsRequest:
		if err := l.openParentOf(request.Workflow, wait); err != nil {
			return err
		}
	case *messages.Settings, *wire.Tally, *messages.WorkerInfo:
		return l.serveAsReleased(request, wait, send)
	}
	c, err := l.callFor(request)
	if err != nil {
		return err
	}
	if c == nil {
		return l.reader.Serve(request, wait, send)
	}
	response, err := l.ask(c, wait)
	if err != nil {
		return err
	}
	return send(response)
}

// callFor does as much of a request as needs no actor, and gives the call that does the rest. It gives nil for a request
// that is not for the actors.
func (l *Leader) callFor(request proto.Message) (*call, error) {
	switch request := request.(type) {
	case *messages.SubmitRequest:
		return l.submitCall(request)
	case *messages.UploadRequest:
		piece, err := newUpload(request)
		return newCall(piece, "upload "+request.Id), err
	case *messages.WhyRequest:
		waits, err := l.reader.Why(request)
		return newCall(waits, fmt.Sprint("why ", waits.Workflow)), err
	case *messages.CancelRequest:
		workflow, err := l.reader.Resolve(request.Workflow)
		return callAbout(workflow, request, "cancel"), err
	case *messages.RetryRequest:
		return l.retryCall(request.Workflow, request)
	case *messages.CancelJobsRequest:
		workflow, err := l.reader.Resolve(request.Workflow)
		return callAbout(workflow, request, "cancel jobs of"), err
	case *messages.RetryJobsRequest:
		return l.retryCall(request.Workflow, request)
	case *messages.PauseRequest:
		workflow, err := l.reader.Resolve(request.Workflow)
		return callAbout(workflow, request, "pause"), err
	case *messages.SetRequest:
		workflow, err := l.reader.Resolve(request.Workflow)
		return callAbout(workflow, request, "set"), err
	case *messages.ForgetRequest:
		return callAbout(request.Id, request, "forget"), nil
	case *messages.PutScheduleRequest:
		return l.putScheduleCall(request)
	case *messages.PauseScheduleRequest:
		return newCall(request, "pause schedule "+request.Name), nil
	case *messages.RemoveScheduleRequest:
		return newCall(request, "remove schedule "+request.Name), nil
	case *messages.DrainRequest:
		return newCall(request, "drain "+request.Worker), nil
	case *messages.ListWorkersRequest:
		return newCall(request, "list workers"), nil
	case *messages.GetDemandRequest:
		return newCall(request, "get demand"), nil
	case *messages.ListLimitsRequest:
		return newCall(request, "list limits"), nil
	}
	return nil, nil
}

func (l *Leader) retryCall(ref *messages.WorkflowRef, request proto.Message) (*call, error) {
	workflow, err := l.reader.Resolve(ref)
	c := callAbout(workflow, request, "retry")
	c.claim = l.prepareRetry(workflow)
	return c, err
}

// serveAsReleased keeps the promise that the first release made in the documentation of Serve. Muster's own code calls
// the named methods.
func (l *Leader) serveAsReleased(request proto.Message, wait waiter, send func(proto.Message) error) (err error) {
	response := request
	switch request := request.(type) {
	case *messages.Settings:
		response, err = l.Configure(request, wait)
	case *wire.Tally:
		response = l.Tally()
	case *messages.WorkerInfo:
		err = l.CatchUp(request.Name, wait)
	}
	if err != nil {
		return err
	}
	return send(response)
}

// Configure merges the fields that are set in settings into the cluster's, and gives the result once it is committed.
// It waits as [Leader.Serve] does.
func (l *Leader) Configure(settings *messages.Settings, wait func(done <-chan struct{}) error) (*messages.Settings, error) {
	merged, err := l.ask(newCall(settings, "configure"), wait)
	if err != nil {
		return nil, err
	}
	return merged.(*messages.Settings), nil
}

// Tally gives the counts for the metrics of this term.
func (l *Leader) Tally() *wire.Tally { return l.tally.Read() }

// CatchUp returns once the frames that the named worker has sent so far are handled, which is how a link bounds the
// mailboxes. It waits as [Leader.Serve] does.
func (l *Leader) CatchUp(worker string, wait func(done <-chan struct{}) error) error {
	c := &call{request: catchUpRequest{worker}, culprit: blame.Culprit{Worker: worker}, done: make(chan struct{})}
	_, err := l.ask(c, wait)
	return err
}

// catchUpRequest is the request of [Leader.CatchUp]. Its call has no response.
type catchUpRequest struct{ worker string }

// Read answers a request that only reads, where there is no leader. A watch sends what there is and ends.
func Read(view func(read func(View) error) error, request proto.Message, send func(proto.Message) error) error {
	return newReader(view, nil).Serve(request, nil, send)
}

func newReader(view func(read func(View) error) error, registry *watchers.Registry) *reads.Reader {
	return reads.New(func(read func(records.View) error) error {
		return view(func(v View) error { return read(v) })
	}, registry)
}
