package credentials

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The file of keys is an encoded record after its checksum. The checksum is dressed as a first value of the field
// client_secret, which the record's own value then replaces. So the first release, which knows no checksum, reads the
// file and drops the checksum when it rewrites it. In a field of its own it would be kept, and go stale.
const (
	checksumField = 3
	checksumLabel = "sha256:"
)

func checksumOf(record []byte) []byte {
	sum := sha256.Sum256(record)
	tag := protowire.AppendTag(nil, checksumField, protowire.BytesType)
	return protowire.AppendBytes(tag, append([]byte(checksumLabel), sum[:]...))
}

func withChecksum(record []byte) []byte { return slices.Concat(checksumOf(record), record) }

// verifyChecksum accepts a file that has none, as it begins with the record's first field.
func verifyChecksum(file []byte) error {
	if field, _, _ := protowire.ConsumeTag(file); field == 1 && !bytes.Contains(file, []byte(checksumLabel)) {
		return nil
	}
	size := min(len(file), len(checksumOf(nil)))
	if !bytes.Equal(file[:size], checksumOf(file[size:])) {
		return errors.New("wrong checksum")
	}
	return nil
}
