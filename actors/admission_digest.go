package actors

import (
	"crypto/sha256"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster/muster/messages"
)

var metaField = new(messages.Workflow).ProtoReflect().Descriptor().Fields().ByName("meta").Number()

// digestOf gives what two submits with one key are compared by: the sum of the workflow's encoding, less its meta. A
// retried request has another trace, and is still the same request.
func digestOf(workflow *messages.Workflow, encoded []byte) [sha256.Size]byte {
	if len(workflow.GetMeta()) == 0 {
		return sha256.Sum256(encoded)
	}
	// Skipping the field spares a copy of the workflow, and a second encoding.
	hash := sha256.New()
	for len(encoded) > 0 {
		number, _, size := protowire.ConsumeField(encoded)
		if size < 0 {
			// Only unknown fields that a program has set by hand can be malformed.
			size = len(encoded)
		}
		if number != metaField {
			hash.Write(encoded[:size])
		}
		encoded = encoded[size:]
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
