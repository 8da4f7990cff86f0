package rpc

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// measuringCodec can tell what a message will take before it decodes it.
type measuringCodec interface {
	// overhead is about how much more than its bytes a message takes once decoded. It gives up past the limit.
	overhead(encoded []byte, of protoreflect.MessageDescriptor, limit int) int
	Unmarshal(encoded []byte, value any) error
}

type binaryCodec struct{}

func (binaryCodec) Name() string { return "proto" }

func (c binaryCodec) Marshal(value any) ([]byte, error) { return c.MarshalAppend(nil, value) }

// MarshalAppend lets Connect use its pool of buffers.
func (binaryCodec) MarshalAppend(buffer []byte, value any) ([]byte, error) {
	message, err := unwrap(value)
	if err != nil {
		return nil, err
	}
	return proto.MarshalOptions{}.MarshalAppend(buffer, message)
}

func (binaryCodec) Unmarshal(encoded []byte, value any) error {
	message, err := unwrap(value)
	if err != nil {
		return err
	}
	return proto.Unmarshal(encoded, message)
}

func (binaryCodec) overhead(encoded []byte, of protoreflect.MessageDescriptor, limit int) int {
	return layoutOf(of).overhead(encoded, limit)
}
