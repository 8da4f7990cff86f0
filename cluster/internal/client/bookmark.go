package client

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/messages"
)

// bookmark knows the request that resumes a stream from where it has got to. It copies a request instead of
// changing it.
type bookmark struct {
	request proto.Message
	// These say where a watch has got to, once it has had a response. They go into the request only if there is another
	// try, because most watches need none.
	workflow, version int64
}

// next gives the request for the next try.
func (b *bookmark) next() proto.Message {
	request, isWatch := b.request.(*messages.WatchRequest)
	if !isWatch || b.workflow == 0 {
		return b.request
	}
	request = ShallowCopy(request)
	// Resume by id, because a name or a submitter's latest workflow may later refer to another one.
	request.Workflow = &messages.WorkflowRef{Id: b.workflow}
	request.AfterVersion = b.version
	return request
}

func (b *bookmark) advance(response proto.Message) {
	switch response := response.(type) {
	case *messages.WatchResponse:
		b.workflow = response.GetStatus().GetId()
		b.version = response.GetVersion()
	case *messages.WatchOutcomesResponse:
		if request, ok := b.request.(*messages.WatchOutcomesRequest); ok {
			b.request = unanswered(request, response)
		}
	case *messages.ReadLogResponse:
		if request, ok := b.request.(*messages.ReadLogRequest); ok {
			request = ShallowCopy(request)
			request.Offset = response.GetNextOffset()
			b.request = request
		}
	}
}

// unanswered gives the request without the workflows that have had their last answer in the response.
func unanswered(request *messages.WatchOutcomesRequest, response *messages.WatchOutcomesResponse) *messages.WatchOutcomesRequest {
	settled := map[int64]bool{}
	for _, answer := range response.GetAnswers() {
		settled[answer.GetWorkflow()] = answer.GetRefusal() != nil || answer.GetResponse().GetStatus().GetEndedAt() != nil
	}
	request = ShallowCopy(request)
	request.Workflows = slices.DeleteFunc(slices.Clone(request.Workflows), func(id int64) bool { return settled[id] })
	return request
}

// ShallowCopy makes a message that shares the values of another's fields, however large they are.
func ShallowCopy[M proto.Message](message M) M {
	source := message.ProtoReflect()
	target := source.New()
	source.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		target.Set(field, value)
		return true
	})
	target.SetUnknown(source.GetUnknown())
	return target.Interface().(M)
}
