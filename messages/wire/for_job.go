package wire

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/messages"
)

// Wrap makes a request of the API the caller's. It refuses a kind of request that no job may make.
func (c *Caller) Wrap(request proto.Message) (*ForJobRequest, error) {
	wrapped := &ForJobRequest{Caller: c}
	if !setBody(wrapped, request) {
		return nil, messages.Refuse(messages.Refusal_CODE_DENIED,
			"a job cannot send a %T: it can submit functions, and read, watch, cancel and retry its own descendants", request)
	}
	return wrapped, nil
}

// Unwrap gives the request of the API, or nil if there is none.
func (r *ForJobRequest) Unwrap() proto.Message { return bodyOf(r) }

// Answer wraps a response to the request.
func (*ForJobRequest) Answer(response proto.Message) *ForJobResponse {
	wrapped := &ForJobResponse{}
	setBody(wrapped, response)
	return wrapped
}

// Unwrap gives the response of the API, or nil if there is none.
func (r *ForJobResponse) Unwrap() proto.Message { return bodyOf(r) }

func bodyField(wrapper protoreflect.Message) protoreflect.OneofDescriptor {
	return wrapper.Descriptor().Oneofs().ByName("body")
}

// setBody reports false if the wrapper has no field of the body's type.
func setBody(wrapper, body proto.Message) bool {
	if body == nil || !body.ProtoReflect().IsValid() {
		return false
	}
	outer, inner := wrapper.ProtoReflect(), body.ProtoReflect()
	fields := bodyField(outer).Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.Message() == inner.Descriptor() {
			outer.Set(field, protoreflect.ValueOfMessage(inner))
			return true
		}
	}
	return false
}

func bodyOf(wrapper proto.Message) proto.Message {
	outer := wrapper.ProtoReflect()
	field := outer.WhichOneof(bodyField(outer))
	if field == nil {
		return nil
	}
	return outer.Get(field).Message().Interface()
}
