package actors

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/reads"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// jobRequest is one request of a running job, while it is being answered on the caller's goroutine.
type jobRequest struct {
	leader  *Leader
	attempt *progress.Attempt
	job     family.Parent
	wait    waiter
	send    func(proto.Message) error
}

// serveForJob answers ForJob. For a log it only checks that the job may read it, and sends nothing.
func (l *Leader) serveForJob(request *wire.ForJobRequest, wait waiter, send func(proto.Message) error) error {
	if request.GetCaller().GetWorkflow() == 0 {
		return errNotRunning
	}
	// The keys and ids in the request are changed below, and the caller may send it again.
	body := proto.Clone(request.Unwrap())
	if featured := request.GetSubmitWithFeatures().GetSubmit(); featured != nil {
		body = body.(*messages.SubmitWithFeaturesRequest).Submit
	}
	_, submits := body.(*messages.SubmitRequest)
	question := &identifyCaller{caller: request.Caller, submits: submits}
	if _, err := l.ask(callAbout(request.Caller.Workflow, question, "identify"), wait); err != nil {
		return err
	}
	r := &jobRequest{leader: l, attempt: question.attempt, job: question.attempt.AsParent(), wait: wait}
	r.send = func(response proto.Message) error { return send(request.Answer(response)) }
	return r.serve(body)
}

func (r *jobRequest) serve(body proto.Message) error {
	switch request := body.(type) {
	case *messages.SubmitRequest:
		return r.submit(request)
	case *messages.CancelRequest:
		return r.cancel(request)
	case *messages.WatchOutcomesRequest:
		return r.watchOutcomes(request)
	case *messages.ReadLogRequest:
		return r.reach(request.Workflow)
	case *messages.SubmitWithFeaturesRequest:
		// It holds no submit, and only asks about features.
	case *messages.UploadRequest:
		request.Id = r.job.UploadID(request.Id)
	case interface{ GetWorkflow() *messages.WorkflowRef }:
		if err := r.resolve(request.GetWorkflow()); err != nil {
			return err
		}
	default:
		return invalid("the job's request is empty")
	}
	return r.leader.Serve(body, r.wait, r.send)
}

func (r *jobRequest) reach(id int64) error {
	return r.leader.readStore(func(view records.View) error { return r.job.Reach(view, id) })
}

// resolve gives ref the id of the descendant that it names. An id takes precedence over its other fields.
func (r *jobRequest) resolve(ref *messages.WorkflowRef) error {
	if ref.GetId() != 0 {
		return r.reach(ref.Id)
	}
	if ref.GetKey() == "" {
		return invalid("a job names a descendant by its id, or a child by its key")
	}
	return r.leader.readStore(func(view records.View) error {
		ref.Id, _ = records.Keyed(view, r.job.ChildKey(r.attempt.Key, ref.Key))
		err := r.job.Reach(view, ref.Id)
		if messages.CodeOf(err) == messages.Refusal_CODE_NOT_FOUND {
			return messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "no child of this job has the key %q", ref.Key)
		}
		return err
	})
}

func (r *jobRequest) cancel(request *messages.CancelRequest) error {
	if err := r.resolve(request.Workflow); err != nil {
		return err
	}
	response, err := r.ask(callAbout(request.Workflow.Id, request, "cancel"))
	if err != nil {
		return err
	}
	return r.send(response)
}

func (r *jobRequest) ask(c *call) (proto.Message, error) {
	c.from = r.attempt
	return r.leader.ask(c, r.wait)
}

// watchOutcomes refuses each stranger by itself, as the API does with a workflow that does not exist.
func (r *jobRequest) watchOutcomes(request *messages.WatchOutcomesRequest) error {
	if len(request.Workflows) > messages.MaxOutcomes {
		return invalid("%d workflows are over the limit of %d for one call", len(request.Workflows), messages.MaxOutcomes)
	}
	asked, refused := request.Workflows, &messages.WatchOutcomesResponse{}
	request.Workflows = nil
	for _, id := range asked {
		if err := r.reach(id); err != nil {
			refused.Answers = append(refused.Answers, &messages.WatchOutcomesResponse_Answer{Workflow: id, Refusal: reads.AsRefusal(err)})
		} else {
			request.Workflows = append(request.Workflows, id)
		}
	}
	if len(refused.Answers) > 0 {
		if err := r.send(refused); err != nil {
			return err
		}
	}
	return r.leader.Serve(request, r.wait, r.send)
}

// birth is what makes a submission that of a child.
type birth struct {
	parent *progress.Attempt
	// displaced is the workflow that has the child's key and another parent, or zero. That parent had this one's key, and
	// has been forgotten.
	displaced int64
	// scheduledBy is that of the parent's workflow.
	scheduledBy string
}

func (b *birth) displaces(id int64) bool { return b != nil && b.displaced == id }

func (b *birth) job() family.Parent {
	if b == nil {
		return family.Parent{}
	}
	return b.parent.AsParent()
}

func (r *jobRequest) submit(request *messages.SubmitRequest) error {
	if err := family.Permit(request.Workflow); err != nil {
		return err
	}
	if request.Key == "" {
		return invalid("a child needs a key")
	}
	if err := plan.CheckName(request.Key); err != nil {
		return invalid("the key %v", err)
	}
	born := &birth{parent: r.attempt}
	err := r.leader.readStore(func(view records.View) error {
		own, err := records.StatusOf(view, r.job.Workflow)
		if err != nil {
			return err
		}
		request.Submitter = own.Submitter
		born.scheduledBy = own.ScheduledBy
		born.displaced, err = r.confine(view, request)
		return err
	})
	if err != nil {
		return err
	}
	c, err := r.leader.submitCall(request)
	if err != nil {
		return err
	}
	s := c.request.(*submission)
	s.birth = born
	s.features = append(s.features, feature.Children)
	response, err := r.leader.ask(c, r.wait)
	if err != nil {
		return err
	}
	if submitted := response.(*messages.SubmitResponse); submitted.Existing {
		if err := r.resubmit(submitted.Id); err != nil {
			return err
		}
	}
	return r.send(response)
}

// confine changes a submit so that all it names is the job's own. It gives the workflow that must give up the child's key.
func (r *jobRequest) confine(view records.View, request *messages.SubmitRequest) (displaced int64, err error) {
	if err := r.job.CheckDepth(view); err != nil {
		return 0, err
	}
	for _, upstream := range request.Workflow.GetAfter() {
		if err := r.job.Reach(view, upstream); err != nil {
			return 0, &messages.Refusal{Code: messages.Refusal_CODE_INVALID, Field: "after", Message: "it cannot be after that: " + err.Error()}
		}
	}
	for _, step := range request.Workflow.GetSteps() {
		for _, source := range step.Each.GetSources() {
			if table := source.GetUpload(); table != nil {
				table.Id = r.job.UploadID(table.Id)
			}
		}
	}
	request.Key = r.job.ChildKey(r.attempt.Key, request.Key)
	if holder, _ := records.Keyed(view, request.Key); holder != 0 && r.job.Reach(view, holder) != nil {
		return holder, nil
	}
	return 0, nil
}

// resubmit lets a child that an earlier attempt submitted decide whether it is retried. What is committed cannot tell, since
// its cancellation may be on the way.
func (r *jobRequest) resubmit(id int64) error {
	settled := false
	err := r.leader.readStore(func(view records.View) error {
		status, err := records.StatusOf(view, id)
		if err != nil {
			return err
		}
		record, err := records.Get[wire.ChildRecord](view, records.Child(id))
		settled = status.State == messages.State_STATE_SUCCEEDED || record.GetAttempt() >= r.attempt.ID
		return err
	})
	if err != nil || settled {
		return err
	}
	_, err = r.ask(callAbout(id, &messages.RetryRequest{}, "retry"))
	return err
}

// openParentOf must succeed before a workflow is retried on request, because a child runs only while its parent does.
func (l *Leader) openParentOf(ref *messages.WorkflowRef, wait waiter) error {
	var status *messages.WorkflowStatus
	err := l.readStore(func(view records.View) (err error) {
		status, err = records.Find(view, ref)
		return err
	})
	if err != nil || status.Parent == nil || status.State == messages.State_STATE_SUCCEEDED {
		// Any error is left for the retry to meet again.
		return nil
	}
	_, err = l.ask(callAbout(status.Parent.Workflow, openParent{family.ParentOf(status), status.Id}, "open"), wait)
	return err
}
