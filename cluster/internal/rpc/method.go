// Package rpc carries Muster's services over Connect. Handlers and clients are built from the service descriptors,
// and a call is named by the type of its request, so a new method needs no code here.
//
// Silence is judged on the socket. HTTP/2 closes a connection whose ping is not answered in time, even while data arrives, and
// the ping waits behind that data. So HTTP/2 only sends the pings, and any byte counts as the answer.
package rpc

import (
	"fmt"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// LinkPath is the one bidirectional method, which package link serves and dials.
const LinkPath = "/muster.v1.Link/Open"

// service is a set of methods, and the kind of token that they need.
type service struct {
	methods protoreflect.MethodDescriptors
	needs   credentials.Kind
}

func services() []service {
	api, peer := messages.File_muster_v1_api_proto.Services(), protocol.File_muster_v1_peer_proto.Services()
	return []service{
		{api.ByName("Muster").Methods(), credentials.Client},
		{wire.File_muster_v1_children_proto.Services().ByName("Children").Methods(), credentials.Worker},
		{wire.File_muster_v1_staging_proto.Services().ByName("Staging").Methods(), credentials.Worker},
		{peer.ByName("Directory").Methods(), credentials.AnyKind},
		{peer.ByName("Peer").Methods(), credentials.Server},
		{protocol.File_muster_v1_copies_proto.Services().ByName("Copies").Methods(), credentials.Server},
	}
}

// methodsByInput holds every method, by the type of its request.
var methodsByInput = sync.OnceValue(func() map[protoreflect.MessageDescriptor]protoreflect.MethodDescriptor {
	methods := map[protoreflect.MessageDescriptor]protoreflect.MethodDescriptor{}
	for _, service := range services() {
		for i := range service.methods.Len() {
			method := service.methods.Get(i)
			methods[method.Input()] = method
		}
	}
	return methods
})

// methodOf finds the method that takes a request.
func methodOf(request proto.Message) (protoreflect.MethodDescriptor, error) {
	if request != nil && request.ProtoReflect().IsValid() {
		if method := methodsByInput()[request.ProtoReflect().Descriptor()]; method != nil {
			return method, nil
		}
	}
	return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "this %T is not a request of the API", request)
}

// Streams reports whether a request may have many responses. It refuses what is not a request.
func Streams(request proto.Message) (bool, error) {
	method, err := methodOf(request)
	return err == nil && method.IsStreamingServer(), err
}

func pathOf(method protoreflect.MethodDescriptor) string {
	return fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
}

// envelope lets one instance of Connect's generic types carry every message.
type envelope struct{ proto.Message }

// filledWith makes an initializer that puts an empty message into an envelope, for Connect to decode into.
func filledWith(descriptor protoreflect.MessageDescriptor) func(connect.Spec, any) error {
	messageType, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
	return func(_ connect.Spec, target any) error {
		if wrapper, ok := target.(*envelope); ok && err == nil {
			wrapper.Message = messageType.New().Interface()
		}
		return err
	}
}
