package rpc

import (
	"fmt"

	"google.golang.org/protobuf/proto"
)

// binaryCodec differs from Connect's own in that it measures a message before it decodes it.
type binaryCodec struct{ maxMemory int }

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

func (c binaryCodec) Unmarshal(encoded []byte, value any) error {
	message, err := unwrap(value)
	if err == nil {
		err = checkMemory(encoded, c.maxMemory, layoutOf(message.ProtoReflect().Descriptor()).overhead)
	}
	if err != nil {
		return err
	}
	return proto.Unmarshal(encoded, message)
}

// checkMemory refuses a message that would take more than limit bytes once decoded. It skips measuring one
// that is too short to exceed the limit, which is nearly every one.
func checkMemory(encoded []byte, limit int, overhead func(encoded []byte, limit int) int) error {
	if len(encoded) > limit/largestValue && len(encoded)+overhead(encoded, limit) > limit {
		return fmt.Errorf("it has so many values that it is over the limit of %d MiB once decoded", limit>>20)
	}
	return nil
}
