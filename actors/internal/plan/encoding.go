package plan

import (
	"crypto/sha256"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster/muster/messages"
)

var undigested = []protowire.Number{new(messages.Workflow).ProtoReflect().Descriptor().Fields().ByName("meta").Number()}

// Digest gives what two submits with one key are compared by: the sum of the workflow's encoding, less its meta. A
// retried request has another trace, and is still the same request.
func Digest(workflow *messages.Workflow, encoded []byte) [sha256.Size]byte {
	if len(workflow.GetMeta()) == 0 {
		return sha256.Sum256(encoded)
	}
	hash := sha256.New()
	for field := range fieldsExcept(encoded, undigested) {
		hash.Write(field)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// fieldsExcept yields the fields of an encoded message, apart from some. That spares a copy of the message, and a second encoding.
func fieldsExcept(encoded []byte, skipped []protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := encoded; len(rest) > 0; {
			number, _, size := protowire.ConsumeField(rest)
			if size < 0 {
				// Only unknown fields that a program has set by hand can be malformed.
				size = len(rest)
			}
			if !slices.Contains(skipped, number) && !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}
