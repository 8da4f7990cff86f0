package records

import "google.golang.org/protobuf/encoding/protowire"

// fields reads an encoded record where it lies. Decoding it would allocate, and copy its results, which is too slow for a
// pass over a million. A field that is zero, false or empty is not written.
type fields struct {
	rest []byte
	// broken says that the record could not be read to its end.
	broken bool

	// The field that was read last has a number, and an integer or bytes.
	number  protowire.Number
	integer uint64
	bytes   []byte
}

// next reads one more field, and reports false if there is none.
func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	var kind protowire.Type
	f.number, kind = protowire.DecodeTag(f.varint())
	size := 0
	switch kind {
	case protowire.VarintType:
		f.integer = f.varint()
	case protowire.BytesType:
		size = int(min(f.varint(), uint64(len(f.rest))+1))
		f.bytes = f.rest[:min(size, len(f.rest))]
	case protowire.Fixed64Type:
		f.integer, size = protowire.ConsumeFixed64(f.rest)
	default:
		size = protowire.ConsumeFieldValue(f.number, kind, f.rest)
	}
	f.skip(size)
	return !f.broken
}

func (f *fields) varint() uint64 {
	if len(f.rest) > 0 && f.rest[0] < 0x80 {
		n := f.rest[0]
		f.rest = f.rest[1:]
		return uint64(n)
	}
	n, size := protowire.ConsumeVarint(f.rest)
	f.skip(size)
	return n
}

func (f *fields) skip(size int) {
	if size < 0 || size > len(f.rest) {
		f.rest, f.broken = nil, true
		return
	}
	f.rest = f.rest[size:]
}

func (f *fields) err(key []byte) error {
	if f.broken {
		return Damaged(key, "it is cut short")
	}
	return nil
}
