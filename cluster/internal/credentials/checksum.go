package credentials

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The keys file holds a checksum followed by an encoded record. The checksum is encoded as an earlier value of the
// field client_secret, which the record's own value replaces when the file is decoded. So the first release, which
// knows of no checksum, can read the file, and drops the checksum when it rewrites it. In a field of its own the
// checksum would be preserved as an unknown field, and go stale.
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

// verifyChecksum checks the keys file. It accepts a file with no checksum, which it recognises by its starting with
// the record's first field.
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
