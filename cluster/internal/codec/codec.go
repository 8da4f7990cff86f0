// Package codec turns Go values into Muster's encoded values and back.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var messageType = reflect.TypeFor[proto.Message]()

// Encode gives a message as protobuf, a slice of messages as a list of those, and the rest as JSON,
// except bytes and strings that JSON would change.
func Encode[T any](value T) ([]byte, error) {
	return encode(reflect.ValueOf(&value).Elem())
}

// Plain gives a value as a program that is not in Go is to see it: a string or bytes as they are, and the rest as JSON on one line.
func Plain[T any](value T) ([]byte, error) {
	switch value := any(value).(type) {
	case []byte:
		return value, nil
	case string:
		return []byte(value), nil
	case proto.Message:
		text, err := protojson.Marshal(value)
		if err != nil {
			return nil, err
		}
		// This takes out the spaces that protojson varies, which would make a workflow differ from itself under its key.
		return json.Marshal(json.RawMessage(text))
	}
	return json.Marshal(&value)
}

// encode needs an addressable value, so that a MarshalJSON with a pointer receiver is found, just as the matching
// UnmarshalJSON will be when decoding.
func encode(value reflect.Value) ([]byte, error) {
	kind, data, err := marshal(value)
	if err != nil {
		return nil, fmt.Errorf("a %v cannot be encoded: %w", value.Type(), err)
	}
	return wire.PackValue(kind, data, messages.MaxPackedValue)
}

func marshal(value reflect.Value) (wire.ValueKind, []byte, error) {
	switch value := value.Interface().(type) {
	case proto.Message:
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(value)
		return wire.ValueProto, data, err
	case []byte:
		return wire.ValueBytes, value, nil
	case string:
		if !utf8.ValidString(value) {
			return wire.ValueBytes, []byte(value), nil
		}
	}
	if value.Kind() != reflect.Slice || !needsList(value) {
		data, err := json.Marshal(value.Addr().Interface())
		return wire.ValueJSON, data, err
	}
	var data []byte
	for i := range value.Len() {
		element, err := encode(value.Index(i))
		if err != nil {
			return 0, nil, err
		}
		data = protowire.AppendBytes(data, element)
	}
	return wire.ValueList, data, nil
}

// needsList reports whether the elements of a slice must be encoded one by one, because JSON cannot carry them. A step
// may later use each element as an item.
func needsList(list reflect.Value) bool {
	if texts, is := list.Interface().([]string); is {
		return slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) })
	}
	element := list.Type().Elem()
	for i := 0; element.Kind() == reflect.Slice && i < list.Len(); i++ {
		if needsList(list.Index(i)) {
			return true
		}
	}
	return element.Implements(messageType)
}

// Decode undoes [Encode]. It also reads what a command printed: as a string, as bytes, as a slice of
// its lines, or else as JSON.
func Decode[T any](value []byte) (decoded T, err error) {
	if err = lenient.decodeInto(value, &decoded); err != nil {
		err = fmt.Errorf("the value is not a %v: %w", reflect.TypeFor[T](), err)
	}
	return decoded, err
}

// decoder is a way of treating the fields that a type does not have.
type decoder struct {
	unmarshalJSON  func(data []byte, pointer any) error
	unmarshalProto func(data []byte, message proto.Message) error
}

var lenient = decoder{unmarshalJSON: json.Unmarshal, unmarshalProto: proto.Unmarshal}

func (d decoder) decodeInto(value []byte, pointer any) error {
	kind, data, err := wire.UnpackValue(value)
	if err != nil || len(value) == 0 {
		return err
	}
	if kind == wire.ValueBytes && decodeBytes(data, pointer) {
		return nil
	}
	switch target := reflect.ValueOf(pointer).Elem(); {
	case kind == wire.ValueList:
		return d.decodeList(value, target)
	case target.Kind() == reflect.Pointer && target.Type().Implements(messageType):
		target.Set(reflect.New(target.Type().Elem()))
		if kind == wire.ValueProto {
			return d.unmarshalProto(data, target.Interface().(proto.Message))
		}
		return protojson.Unmarshal(data, target.Interface().(proto.Message))
	case kind == wire.ValueProto:
		return errors.New("it is a protobuf message")
	}
	return d.unmarshalJSON(data, pointer)
}

func decodeBytes(data []byte, pointer any) bool {
	switch target := pointer.(type) {
	case *string:
		*target = string(data)
	case *[]byte:
		*target = bytes.Clone(data)
	case *[]string:
		for line := range wire.Lines(data) {
			*target = append(*target, string(line))
		}
	default:
		return false
	}
	return true
}

func (d decoder) decodeList(value []byte, target reflect.Value) error {
	elements, err := wire.SplitValue(value)
	if err != nil {
		return err
	}
	if target.Kind() != reflect.Slice {
		return fmt.Errorf("it is a list of %d", len(elements))
	}
	target.Set(reflect.MakeSlice(target.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if err := d.decodeInto(element, target.Index(i).Addr().Interface()); err != nil {
			return err
		}
	}
	return nil
}
