package rpc

import (
	"reflect"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// What decoding makes of a value, beyond its bytes. An empty message is two bytes on the wire and hundreds in memory.
const (
	pointerSize  = 8
	stringSize   = 16
	mapEntrySize = 64
	// largestValue is above what any one value takes.
	largestValue = 512
)

// layout is what the fields of one type of message take in memory.
type layout map[protowire.Number]fieldLayout

type fieldLayout struct {
	// size is taken each time that the field occurs or, if packed, for each byte of it.
	size   int
	packed bool
	inner  layout
}

var layouts sync.Map // by descriptor

// layoutOf is for Muster's messages, none of which holds itself.
func layoutOf(message protoreflect.MessageDescriptor) layout {
	if known, ok := layouts.Load(message); ok {
		return known.(layout)
	}
	made := layout{}
	for i := range message.Fields().Len() {
		switch field := message.Fields().Get(i); {
		case field.IsMap():
			made[field.Number()] = fieldLayout{size: mapEntrySize}
		case field.Message() != nil:
			made[field.Number()] = fieldLayout{size: pointerSize + structSize(field.Message()), inner: layoutOf(field.Message())}
		case field.IsPacked():
			made[field.Number()] = fieldLayout{size: pointerSize, packed: true}
		case field.IsList():
			made[field.Number()] = fieldLayout{size: stringSize}
		}
	}
	layouts.Store(message, made)
	return made
}

func structSize(message protoreflect.MessageDescriptor) int {
	messageType, err := protoregistry.GlobalTypes.FindMessageByName(message.FullName())
	if err != nil {
		return largestValue
	}
	return int(reflect.TypeOf(messageType.Zero().Interface()).Elem().Size())
}

// overhead is about how much more than its bytes a message takes once decoded. It gives up past the limit, and leaves
// what is malformed to the decoder.
func (l layout) overhead(encoded []byte, limit int) (total int) {
	for len(encoded) > 0 && total <= limit {
		number, kind, tagSize := protowire.ConsumeTag(encoded)
		if tagSize < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, kind, encoded[tagSize:])
		if size < 0 {
			break
		}
		field := l[number]
		if total += field.size; field.packed {
			total += field.size * min(size, limit/field.size)
		} else if field.inner != nil && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(encoded[tagSize:])
			total += field.inner.overhead(content, limit-total)
		}
		encoded = encoded[tagSize+size:]
	}
	return total
}

// jsonOverhead is [layout.overhead] for JSON. It knows no types, so it takes every object for the largest.
func jsonOverhead(text []byte, limit int) (total int) {
	for i, quoted := 0, false; i < len(text) && total <= limit; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{':
			total += largestValue
		case c == ',', c == ':':
			total += stringSize
		}
	}
	return total
}
