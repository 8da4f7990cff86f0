package actors_test

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// withEachField gives a copy of the message for each field within it, however deep, in which that field has a value. A fuzzer
// seldom finds a field's number by itself, and with these seeds it also reaches the fields that are added later.
func withEachField[M proto.Message](base M) (variants []M) {
	var visit func(message protoreflect.MessageDescriptor, path []protoreflect.FieldDescriptor)
	visit = func(message protoreflect.MessageDescriptor, path []protoreflect.FieldDescriptor) {
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			if field.Message() != nil && !field.IsMap() {
				visit(field.Message(), append(slices.Clone(path), field))
				continue
			}
			variant := proto.CloneOf(base)
			setSample(descend(variant.ProtoReflect(), path), field)
			variants = append(variants, variant)
		}
	}
	visit(base.ProtoReflect().Descriptor(), nil)
	return variants
}

// descend follows the fields, through the first element of each list, and makes what is missing.
func descend(message protoreflect.Message, path []protoreflect.FieldDescriptor) protoreflect.Message {
	for _, field := range path {
		switch value := message.Mutable(field); {
		case !field.IsList():
			message = value.Message()
		case value.List().Len() == 0:
			message = value.List().AppendMutable().Message()
		default:
			message = value.List().Get(0).Message()
		}
	}
	return message
}

func setSample(message protoreflect.Message, field protoreflect.FieldDescriptor) {
	switch {
	case field.IsMap():
		message.Mutable(field).Map().Set(sampleOf(field.MapKey()).MapKey(), sampleOf(field.MapValue()))
	case field.IsList():
		message.Mutable(field).List().Append(sampleOf(field))
	default:
		message.Set(field, sampleOf(field))
	}
}

func sampleOf(field protoreflect.FieldDescriptor) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(true)
	case protoreflect.StringKind:
		return protoreflect.ValueOfString("a")
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes(make([]byte, 32))
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(2)
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(2)
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(2)
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOfUint32(2)
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOfUint64(2)
	}
	return protoreflect.ValueOfInt64(2)
}
