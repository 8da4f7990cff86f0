package plan

import (
	"maps"
	"slices"

	"github.com/muster/muster/messages"
)

// MetaSize is the bytes in the keys and values of a workflow's meta.
func MetaSize(meta map[string]string) (size int) {
	for key, value := range meta {
		size += len(key) + len(value)
	}
	return size
}

func checkMeta(meta map[string]string) error {
	switch size := MetaSize(meta); {
	case len(meta) == 0:
		return nil
	case len(meta) > messages.MaxMeta:
		return invalid("meta", "the meta has %d keys, over the limit of %d", len(meta), messages.MaxMeta)
	case size > messages.MaxMetaBytes:
		return invalid("meta", "the meta takes %d bytes, over the limit of %d KiB; put large values in the input", size, messages.MaxMetaBytes>>10)
	}
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		if key == "" {
			return invalid("meta", "a key of the meta is empty")
		}
		if err := CheckName(key); err != nil {
			return invalid("meta", "the key %.40q of the meta %v", key, err)
		}
	}
	return nil
}
