package state

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/wire"
)

// These are the numbers of the fields of a [wire.Batch] and a [wire.Write].
const (
	batchEpoch, batchTerm, batchWrites = 1, 2, 3
	writeKey, writeValue, writeDelete  = 1, 2, 3
)

// decodeBatch gives what [proto.Unmarshal] would, but the keys and values are parts of data, which must not change
// afterwards. Every commit waits for this, and copying them would take three allocations for each write.
func decodeBatch(data []byte) (*wire.Batch, error) {
	if batch, ok := decodeInPlace(data); ok {
		return batch, nil
	}
	batch := &wire.Batch{}
	return batch, proto.Unmarshal(data, batch)
}

// decodeInPlace reports false for data that is malformed, or has a field that it does not know.
func decodeInPlace(data []byte) (*wire.Batch, bool) {
	const writesAtOnce = 16
	batch := &wire.Batch{}
	var spare []wire.Write
	for len(data) > 0 {
		var f field
		f, data = nextField(data)
		switch {
		case f.is(batchEpoch, protowire.VarintType):
			batch.Epoch = f.varint
		case f.is(batchTerm, protowire.VarintType):
			batch.Term = f.varint
		case f.is(batchWrites, protowire.BytesType):
			if len(spare) == 0 {
				spare = make([]wire.Write, writesAtOnce)
			}
			if !decodeWrite(f.bytes, &spare[0]) {
				return nil, false
			}
			batch.Writes = append(batch.Writes, &spare[0])
			spare = spare[1:]
		default:
			return nil, false
		}
	}
	return batch, true
}

func decodeWrite(data []byte, write *wire.Write) bool {
	for len(data) > 0 {
		var f field
		f, data = nextField(data)
		switch {
		case f.is(writeKey, protowire.BytesType):
			write.Key = f.bytes
		case f.is(writeValue, protowire.BytesType):
			write.Value = f.bytes
		case f.is(writeDelete, protowire.VarintType):
			write.Delete = protowire.DecodeBool(f.varint)
		default:
			return false
		}
	}
	return true
}

// field is one field of an encoded message. Its kind says which of varint and bytes holds its value.
type field struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
}

func (f *field) is(number protowire.Number, kind protowire.Type) bool {
	return f.number == number && f.kind == kind
}

// nextField takes a field from the front of data. If that is malformed or of another kind, it gives the number 0, which
// no field has.
func nextField(data []byte) (f field, rest []byte) {
	number, kind, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 {
		return field{}, nil
	}
	data = data[tagSize:]
	f = field{number: number, kind: kind}
	size := -1
	switch kind {
	case protowire.VarintType:
		f.varint, size = protowire.ConsumeVarint(data)
	case protowire.BytesType:
		f.bytes, size = protowire.ConsumeBytes(data)
	}
	if size < 0 {
		return field{}, nil
	}
	// A reader that appends to a value must not overwrite the next.
	f.bytes = slices.Clip(f.bytes)
	return f, data[size:]
}
