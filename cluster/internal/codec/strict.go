package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
)

// DecodeStrictly is [Decode], but refuses a value with a field that T does not have.
func DecodeStrictly[T any](value []byte) (decoded T, err error) {
	if err = strict.decodeInto(value, &decoded); err != nil {
		err = fmt.Errorf("the value does not fit this version of %v: %w", reflect.TypeFor[T](), err)
	}
	return decoded, err
}

var strict = decoder{unmarshalJSON: unmarshalKnownJSON, unmarshalProto: unmarshalKnownProto}

func unmarshalKnownJSON(data []byte, pointer any) error {
	if !json.Valid(data) {
		// A Decoder would accept text after the first value, and Unmarshal says what is wrong.
		return json.Unmarshal(data, pointer)
	}
	reader := json.NewDecoder(bytes.NewReader(data))
	reader.DisallowUnknownFields()
	return reader.Decode(pointer)
}

func unmarshalKnownProto(data []byte, message proto.Message) error {
	if err := proto.Unmarshal(data, message); err != nil {
		return err
	}
	return protorange.Range(message.ProtoReflect(), func(values protopath.Values) error {
		last := values.Index(-1)
		if last.Step.Kind() != protopath.UnknownAccessStep {
			return nil
		}
		number, _, _ := protowire.ConsumeTag(last.Value.Bytes())
		return fmt.Errorf("unknown field number %d in %v", number, values.Path[:values.Len()-1])
	})
}
