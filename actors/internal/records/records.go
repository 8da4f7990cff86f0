package records

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// View is a snapshot of the store.
type View interface {
	Get(key []byte) []byte
	Scan(from, to []byte, visit func(key, value []byte) bool)
}

// record is a pointer to the message T.
type record[T any] interface {
	*T
	proto.Message
}

// Get reads a record, or gives nil if there is none.
func Get[T any, R record[T]](view View, key Key) (R, error) {
	value := view.Get(key)
	if value == nil {
		return nil, nil
	}
	return Decode[T, R](key, value)
}

// Decode reads a record from its value.
func Decode[T any, R record[T]](key, value []byte) (R, error) {
	decoded := R(new(T))
	if err := proto.Unmarshal(value, decoded); err != nil {
		return nil, Damaged(key, err.Error())
	}
	return decoded, nil
}

// Scan visits the records from from up to but not including to, while visit returns true.
func Scan[T any, R record[T]](view View, from, to Key, visit func(key []byte, record R) bool) (err error) {
	view.Scan(from, to, func(key, value []byte) bool {
		var decoded R
		decoded, err = Decode[T, R](key, value)
		return err == nil && visit(key, decoded)
	})
	return err
}

// Each visits all records whose keys start with prefix.
func Each[T any, R record[T]](view View, prefix Key, visit func(key []byte, record R)) error {
	return Scan(view, prefix, prefix.End(), func(key []byte, record R) bool {
		visit(key, record)
		return true
	})
}

// Damaged says that a record is missing or cannot be read.
func Damaged(key []byte, cause string) error {
	return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "the stored record %q is damaged: %s", key, cause)
}

// Writes collects the writes of one change to the store.
type Writes []*wire.Write

// Put encodes a record at once and writes it, so later changes to the record are not stored.
func (w *Writes) Put(key Key, record proto.Message) {
	value, err := proto.MarshalOptions{Deterministic: true}.Marshal(record)
	if err != nil {
		// No field is required and no string is checked for UTF-8, so only a bug can make encoding fail.
		panic(fmt.Errorf("encoding %T: %w", record, err))
	}
	w.Set(key, value)
}

// Set writes a value without encoding it.
func (w *Writes) Set(key Key, value []byte) {
	*w = append(*w, &wire.Write{Key: key, Value: value})
}

// SetKeyed notes which workflow was submitted with an idempotency key, and its digest.
func (w *Writes) SetKeyed(key string, digest []byte, id int64) {
	w.Set(Idempotent(key), Key(slices.Clone(digest)).id(id))
}

// Delete removes a key.
func (w *Writes) Delete(key Key) { *w = append(*w, &wire.Write{Key: key, Delete: true}) }

// Size is about how many bytes the writes take.
func (w Writes) Size() int {
	size := 0
	for _, write := range w {
		size += len(write.Key) + len(write.Value) + 8
	}
	return size
}
