package rpc

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// jsonCodec differs from Connect's own in what suits a person with curl: zero values are present, a misspelt field is
// an error, an empty body is an empty request, and bytes that are not UTF-8 do not fail a response.
type jsonCodec struct{ name string }

func (c jsonCodec) Name() string { return c.name }

func (jsonCodec) Marshal(value any) ([]byte, error) {
	message, err := unwrap(value)
	if err != nil {
		return nil, err
	}
	options := protojson.MarshalOptions{EmitDefaultValues: true}
	if text, err := options.Marshal(message); err == nil {
		return text, nil
	}
	message = proto.Clone(message)
	mendMessage(message.ProtoReflect())
	return options.Marshal(message)
}

func (jsonCodec) Unmarshal(text []byte, value any) error {
	message, err := unwrap(value)
	if err != nil || len(text) == 0 {
		return err
	}
	return protojson.Unmarshal(text, message)
}

func (jsonCodec) overhead(text []byte, of protoreflect.MessageDescriptor, limit int) int {
	return objectSizesOf(of).overhead(text, limit)
}

func unwrap(value any) (proto.Message, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", value)
	}
	return message.ProtoReflect().Interface(), nil
}

func mendText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// mendMessage makes every string in a message valid UTF-8.
func mendMessage(message protoreflect.Message) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap():
			mended := message.NewField(field)
			value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
				mended.Map().Set(mendValue(key.Value()).MapKey(), mendValue(value))
				return true
			})
			message.Set(field, mended)
		case field.IsList():
			for i, list := 0, value.List(); i < list.Len(); i++ {
				list.Set(i, mendValue(list.Get(i)))
			}
		default:
			message.Set(field, mendValue(value))
		}
		return true
	})
}

func mendValue(value protoreflect.Value) protoreflect.Value {
	switch content := value.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(mendText(content))
	case protoreflect.Message:
		mendMessage(content)
	}
	return value
}
