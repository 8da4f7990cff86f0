package rpc

import (
	"cmp"
	"reflect"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// These are the memory that a decoded value takes beyond its bytes. An empty message is two bytes on the wire, but
// hundreds in memory.
const (
	pointerSize  = 8
	stringSize   = 16
	mapEntrySize = 64
	// mapSize is the size of a map with its first few entries.
	mapSize = 336
	// largestValue is more than any one value takes.
	largestValue = 640
)

// deepest is a deeper nesting of brackets than any valid request has. Measuring can stop there, because the decoder
// fails before it gets that far.
const deepest = 64

// layout is what the fields of one type of message take in memory, by their numbers. It is a slice because every message
// that a server receives is measured.
type layout []fieldLayout

type fieldLayout struct {
	// size is taken each time that the field occurs or, if packed, for each byte of it.
	size   int
	packed bool
	inner  layout
}

var layouts sync.Map // by descriptor

// layoutOf returns the layout of a message type. It would recurse for ever on a type that contains itself, but none of
// Muster's does.
func layoutOf(message protoreflect.MessageDescriptor) layout {
	if known, ok := layouts.Load(message); ok {
		return known.(layout)
	}
	var made layout
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		made = append(made, make(layout, max(int(field.Number())+1-len(made), 0))...)
		switch {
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
		var field fieldLayout
		if int(number) < len(l) {
			field = l[number]
		}
		total += field.size
		if field.packed {
			total += field.size * min(size, limit/field.size)
		} else if field.inner != nil && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(encoded[tagSize:])
			total += field.inner.overhead(content, limit-total)
		}
		encoded = encoded[tagSize+size:]
	}
	return total
}

// objectSizes gives the memory that a JSON object takes within one type of message, by the key of the object or of the
// list that holds it.
type objectSizes map[string]int

var allObjectSizes sync.Map // by descriptor

func objectSizesOf(message protoreflect.MessageDescriptor) objectSizes {
	if known, ok := allObjectSizes.Load(message); ok {
		return known.(objectSizes)
	}
	made := objectSizes{}
	note := func(key string, size int) { made[key] = max(made[key], size) }
	for i := range message.Fields().Len() {
		field, size := message.Fields().Get(i), mapSize
		if field.Message() == nil {
			continue
		}
		if !field.IsMap() {
			size = pointerSize + structSize(field.Message())
			for key, inner := range objectSizesOf(field.Message()) {
				note(key, inner)
			}
		}
		note(field.JSONName(), size)
		note(field.TextName(), size)
	}
	allObjectSizes.Store(message, made)
	return made
}

// overhead is [layout.overhead] for JSON. An object with an unknown key is assumed to be of the largest size.
func (s objectSizes) overhead(text []byte, limit int) (total int) {
	// size is the size of an object that would open at this point. open saves its value at each bracket that has not
	// closed yet.
	size, open := largestValue, make([]int, 0, deepest)
	var key []byte
	for i, quoteAt := 0, -1; i < len(text) && total <= limit && len(open) < deepest; i++ {
		switch c := text[i]; {
		case c == '"' && quoteAt < 0:
			quoteAt = i
		case c == '"':
			key, quoteAt = text[quoteAt+1:i], -1
		case c == '\\':
			i++
		case quoteAt >= 0:
		case c == ':':
			total, size = total+stringSize, cmp.Or(s[string(key)], largestValue)
		case c == ',':
			total += stringSize
		case c == '{':
			total, open = total+size, append(open, size)
		case c == '[':
			open = append(open, size)
		case (c == '}' || c == ']') && len(open) > 0:
			size, open = open[len(open)-1], open[:len(open)-1]
		}
	}
	return total
}
