package client

import (
	"crypto/rand"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/messages"
)

// bookmark holds the request that resumes a stream from where it has got to. It copies a request instead of
// changing it.
type bookmark struct {
	request proto.Message
}

func (b *bookmark) advance(response proto.Message) {
	switch response := response.(type) {
	case *messages.WatchResponse:
		if request, ok := b.request.(*messages.WatchRequest); ok {
			request = ShallowCopy(request)
			// Resume by id, because a name or a submitter's latest workflow may later refer to another one.
			request.Workflow = &messages.WorkflowRef{Id: response.GetStatus().GetId()}
			request.AfterVersion = response.GetVersion()
			b.request = request
		}
	case *messages.ReadLogResponse:
		if request, ok := b.request.(*messages.ReadLogRequest); ok {
			request = ShallowCopy(request)
			request.Offset = response.GetNextOffset()
			b.request = request
		}
	}
}

// keyed gives a submit that has no idempotency key a random one, so that sending it twice makes one workflow.
func keyed(request proto.Message) proto.Message {
	if submit, ok := request.(*messages.SubmitRequest); ok && submit.GetKey() == "" {
		submit = ShallowCopy(submit)
		submit.Key = rand.Text()
		return submit
	}
	if outer, ok := request.(*messages.SubmitWithFeaturesRequest); ok && outer.GetSubmit() != nil {
		outer = ShallowCopy(outer)
		outer.Submit = keyed(outer.Submit).(*messages.SubmitRequest)
		return outer
	}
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
