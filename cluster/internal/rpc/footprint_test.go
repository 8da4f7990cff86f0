package rpc

import (
	"bytes"
	"context"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestEveryKindOfEmptyValueIsCounted(t *testing.T) {
	const n = 1000
	env := map[string]string{}
	for i := range n {
		env[strconv.Itoa(i)] = ""
	}
	for message, each := range map[proto.Message]uintptr{
		&messages.SubmitRequest{Workflow: &messages.Workflow{Steps: make([]*messages.Step, n)}}:                   reflect.TypeFor[messages.Step]().Size(),
		&wire.WorkerFrame{Body: &wire.WorkerFrame_Report{Report: &wire.Report{Results: make([]*wire.Result, n)}}}: reflect.TypeFor[wire.Result]().Size(),
		&messages.UploadRequest{Values: make([]string, n)}:                                                        16,
		&messages.Workflow{After: make([]int64, n)}:                                                               8,
		&messages.Step{Env: env}: 64,
	} {
		encoded, err := proto.Marshal(message)
		require.NoError(t, err)
		assert.InDelta(t, n*int(each), layoutOf(message.ProtoReflect().Descriptor()).overhead(encoded, 1<<30), float64(n*each/10), "%T", message)
	}
}

func TestNoValueOfARequestIsLargerThanAssumed(t *testing.T) {
	var check func(layout)
	check = func(fields layout) {
		for _, field := range fields {
			assert.LessOrEqual(t, field.size, largestValue)
			check(field.inner)
		}
	}
	for _, input := range inputs() {
		check(layoutOf(input.ProtoReflect().Descriptor()))
	}
}

// inputs gives an empty message of each type that a server decodes.
func inputs() []proto.Message {
	all := []proto.Message{&protocol.Uplink{}}
	for _, service := range services() {
		for i := range service.methods.Len() {
			all = append(all, emptyOf(service.methods.Get(i).Input()))
		}
	}
	return all
}

func emptyOf(descriptor protoreflect.MessageDescriptor) proto.Message {
	var wrapper envelope
	_ = filledWith(descriptor)(connect.Spec{}, &wrapper)
	return wrapper.Message
}

// decoderOf decodes as a server does that has this limit on a message's memory.
func decoderOf(codec measuringCodec, limit int) func([]byte, proto.Message) error {
	return func(encoded []byte, into proto.Message) error {
		arrived := inflight.Buffer{Most: len(encoded)}
		_ = arrived.Append(encoded) // It has no budget to refuse it.
		_, _, err := (&Intake{MaxDecoded: limit}).decode(context.Background(), &arrived, "", codec, into)
		return err
	}
}

func emptySteps(n int) []byte {
	return protowire.AppendBytes([]byte{0x0a}, bytes.Repeat([]byte{0x12, 0}, n))
}

func TestARequestOfTooManyValuesIsRefusedBeforeItIsDecoded(t *testing.T) {
	binary, text := decoderOf(binaryCodec{}, messages.MaxRequestMemory), decoderOf(jsonCodec{}, messages.MaxRequestMemory)
	request := &messages.SubmitRequest{}
	assert.ErrorContains(t, binary(emptySteps(1<<20), request), "limit of 256 MiB once decoded")
	assert.ErrorContains(t, text([]byte(`{"workflow":{"steps":[`+strings.Repeat("{},", 1<<20)+`{}]}}`), request), "limit of 256 MiB")
	assert.Nil(t, request.Workflow)

	assert.NoError(t, binary(emptySteps(messages.MaxSteps+1), request), "so that the limit of steps is the one named")
	assert.NoError(t, text([]byte(`{"key":"\"`+strings.Repeat("{", 1<<20)+`"}`), request))
}

func TestTheMostStepsFitInJSONWithTheirUsualSettings(t *testing.T) {
	const step = `{"name":"s","run":["echo","{}"],"needs":{"cpus":1,"where":{"a":"b"}},"env":{"A":"b"},"each":{"sources":[{"values":["a"]}]}},`
	sizes := objectSizesOf((&messages.SubmitRequest{}).ProtoReflect().Descriptor())
	text := []byte(`{"workflow":{"steps":[` + strings.Repeat(step, messages.MaxSteps) + `{}]}}`)
	assert.Less(t, len(text)+sizes.overhead(text, 1<<30), messages.MaxRequestMemory)

	// A step is not taken for what the one before it ended with, nor for less because its key is spelt oddly.
	for _, key := range []string{"steps", `\u0073teps`} {
		text = []byte(`{"workflow":{"` + key + `":[` + strings.Repeat(`{"each":{}},`, 1000) + `{}]}}`)
		assert.Greater(t, sizes.overhead(text, 1<<30), 1000*int(reflect.TypeFor[messages.Step]().Size()), key)
	}
}

// FuzzDecoding gives both codecs anything, as any message. What they let through must be near the limit.
func FuzzDecoding(f *testing.F) {
	const limit = 8 << 10
	types := inputs()
	for kind := range types {
		f.Add(uint8(kind), emptySteps(4*kind))
		f.Add(uint8(kind), []byte(`{"workflow":{"steps":[{"run":["\"{"],"env":{"a":"b"}},{}]}}`))
	}
	var values func(protoreflect.Message) int
	values = func(message protoreflect.Message) (size int) {
		for field, value := range message.Range {
			switch {
			case field.IsMap():
				size += value.Map().Len() * stringSize
			case field.IsList():
				for i := range value.List().Len() {
					size += pointerSize
					if field.Message() != nil {
						size += values(value.List().Get(i).Message())
					}
				}
			case field.Message() != nil:
				size += values(value.Message())
			}
		}
		return size + structSize(message.Descriptor())
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		for _, decode := range []func([]byte, proto.Message) error{decoderOf(binaryCodec{}, limit), decoderOf(jsonCodec{}, limit)} {
			message := types[int(kind)%len(types)].ProtoReflect().New()
			// What is decoded before an error takes memory too.
			_ = decode(data, message.Interface())
			require.LessOrEqual(t, values(message), 2*limit)
		}
	})
}
