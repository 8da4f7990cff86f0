package rpc

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// guarded moves a submit that uses features to a method that the first release refuses. The submit is then its own
// check: it needs no extra round trip, and the check applies to whichever server the call reaches or is forwarded to.
func guarded(request proto.Message) proto.Message {
	submit, isSubmit := request.(*messages.SubmitRequest)
	if !isSubmit {
		return request
	}
	if used := feature.UsedByRequest(submit); len(used) > 0 {
		return &messages.SubmitWithFeaturesRequest{Submit: submit, Features: used}
	}
	return request
}

// refuseUnknownMethod says why an older server has no method for the request.
func refuseUnknownMethod(address string, method protoreflect.MethodDescriptor, request proto.Message) error {
	used := feature.UsedByRequest(request)
	if len(used) == 0 && isForStaging(method) {
		used = []string{feature.Stage}
	}
	if len(used) == 0 {
		return messages.Refuse(messages.Refusal_CODE_INVALID,
			"the server at %s is too old for the request %s; upgrade Muster on every server", address, method.Name())
	}
	return messages.Refuse(messages.Refusal_CODE_CONFLICT,
		"the request uses %s, which the server at %s does not know; upgrade Muster on every server", feature.Phrase(used), address)
}

// UnknownField describes a field of the request that this release does not know, or returns "" if there is none.
// Requests that only servers send are exempt, so that a later release can send an earlier one fields that it does not
// understand.
func UnknownField(request proto.Message) string {
	message := request.ProtoReflect()
	if message.Descriptor().ParentFile() == protocol.File_muster_v1_peer_proto {
		return ""
	}
	return unknownFieldIn(message)
}

func unknownFieldIn(message protoreflect.Message) (found string) {
	if unknown := message.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return fmt.Sprintf("field %d of %s", number, message.Descriptor().Name())
	}
	for _, field := range fieldsWithMessages(message.Descriptor()) {
		if !message.Has(field) {
			continue
		}
		switch value := message.Get(field); {
		case field.IsMap():
			value.Map().Range(func(_ protoreflect.MapKey, entry protoreflect.Value) bool {
				found = unknownFieldIn(entry.Message())
				return found == ""
			})
		case field.IsList():
			for i := 0; i < value.List().Len() && found == ""; i++ {
				found = unknownFieldIn(value.List().Get(i).Message())
			}
		default:
			found = unknownFieldIn(value.Message())
		}
		if found != "" {
			break
		}
	}
	return found
}

var messageFields sync.Map // by descriptor

// fieldsWithMessages lists the fields that hold messages, as only those can have unknown fields in them. They are a few
// of a step's many.
func fieldsWithMessages(message protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	if known, ok := messageFields.Load(message); ok {
		return known.([]protoreflect.FieldDescriptor)
	}
	var fields []protoreflect.FieldDescriptor
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		if field.Message() != nil && (!field.IsMap() || field.MapValue().Message() != nil) {
			fields = append(fields, field)
		}
	}
	messageFields.Store(message, fields)
	return fields
}
