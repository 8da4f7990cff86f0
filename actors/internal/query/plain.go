package query

import (
	"fmt"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var resultKinds = [...]messages.ResultKind{
	wire.ValueJSON:  messages.ResultKind_RESULT_KIND_JSON,
	wire.ValueProto: messages.ResultKind_RESULT_KIND_PROTOBUF,
	wire.ValueList:  messages.ResultKind_RESULT_KIND_LIST,
	wire.ValueBytes: messages.ResultKind_RESULT_KIND_BYTES,
}

// setPlainResult gives a job its result without the mark of its kind, and uncompressed.
func setPlainResult(job *messages.Job, encoded []byte) error {
	job.Result = nil
	if len(encoded) == 0 {
		return nil
	}
	kind, data, err := wire.UnpackValue(encoded)
	if err != nil {
		return fmt.Errorf("the result of job %d of %s: %w", job.Index, job.Step, err)
	}
	job.Result = data
	job.ResultKind = resultKinds[kind]
	return nil
}
