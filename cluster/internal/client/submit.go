package client

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

const (
	// uploadFrom is the size from which a table is uploaded separately. The choice depends only on the table, so the
	// same table always produces the same request.
	uploadFrom = 256 << 10
	pieceSize  = 1 << 20
	// valueOverhead is about what a value costs on the wire beyond its bytes.
	valueOverhead = 2
)

// Submit sends a workflow's large tables ahead in pieces, and then the workflow. It does not change the request.
func Submit(ctx context.Context, to messages.Client, request *messages.SubmitRequest, newKey func() string) (*messages.SubmitResponse, error) {
	if request.GetKey() == "" {
		request = ShallowCopy(request)
		request.Key = newKey()
	}
	workflow, uploads, err := Separate(request)
	if err != nil {
		return nil, err
	}
	if len(uploads) > 0 {
		if err := checkFeatures(ctx, to, workflow); err != nil {
			return nil, err
		}
		request = ShallowCopy(request)
		request.Workflow = workflow
	}
	for _, piece := range uploads {
		if _, err := messages.Call(ctx, to, piece); err != nil {
			return nil, err
		}
	}
	return messages.Call(ctx, to, request)
}

// Separate takes the large tables out of a submit. It gives the workflow that refers to them by their digests, which is
// what a cluster stores, and the pieces in which to upload them. It does not change the request.
func Separate(request *messages.SubmitRequest) (*messages.Workflow, []*messages.UploadRequest, error) {
	hasManyFiles := isLarge(request.GetWorkflow().GetStagedFiles())
	if !hasManyFiles && !slices.ContainsFunc(request.GetWorkflow().GetSteps(), hasLargeTable) {
		return request.GetWorkflow(), nil, nil
	}
	workflow := ShallowCopy(request.Workflow)
	workflow.Steps = slices.Clone(workflow.Steps)
	var uploads []*messages.UploadRequest
	if hasManyFiles {
		var err error
		workflow.StagedFiles, uploads, err = separateSource(workflow.StagedFiles, fmt.Sprintf("%q/files", request.Key))
		if err != nil {
			return nil, nil, err
		}
	}
	for i, step := range workflow.Steps {
		if !hasLargeTable(step) {
			continue
		}
		place := fmt.Sprintf("%q/%d", request.Key, i)
		if workflow.Updates != 0 {
			// An update may have the key of the earlier workflow, whose uploads it cannot share.
			place += fmt.Sprintf("/%d", workflow.Updates)
		}
		separated, pieces, err := separateStep(step, place)
		if err != nil {
			return nil, nil, err
		}
		workflow.Steps[i] = separated
		uploads = append(uploads, pieces...)
	}
	return workflow, uploads, nil
}

// checkFeatures asks whether the cluster supports the workflow's features, so that large tables are not uploaded for a
// workflow that it would refuse. The submit itself is checked again when it arrives.
func checkFeatures(ctx context.Context, to messages.Client, workflow *messages.Workflow) error {
	used := feature.UsedBy(workflow)
	if len(used) == 0 {
		return nil
	}
	_, err := messages.Call(ctx, to, &messages.SubmitWithFeaturesRequest{Features: used})
	return err
}

func hasLargeTable(step *messages.Step) bool {
	return slices.ContainsFunc(step.GetEach().GetSources(), isLarge)
}

// isLarge reports whether a source should be uploaded separately. A malformed source stays in the request, so that the
// cluster can say what is wrong with it.
func isLarge(source *messages.Source) bool {
	values := source.GetValues()
	return source.GetUpload() == nil && len(values)%columnsOf(source) == 0 && wireSize(values) >= uploadFrom
}

func columnsOf(source *messages.Source) int { return max(len(source.GetColumns()), 1) }

func wireSize(values []string) int {
	size := valueOverhead * len(values)
	for _, value := range values {
		size += len(value)
	}
	return size
}

// separateStep gives a copy of the step that refers to its large tables instead of holding them, and their pieces. The
// place goes into each upload's id, and must be unique to the step.
func separateStep(step *messages.Step, place string) (*messages.Step, []*messages.UploadRequest, error) {
	step = ShallowCopy(step)
	step.Each = ShallowCopy(step.Each)
	step.Each.Sources = slices.Clone(step.Each.Sources)
	var pieces []*messages.UploadRequest
	for i, source := range step.Each.Sources {
		if !isLarge(source) {
			continue
		}
		separated, more, err := separateSource(source, fmt.Sprintf("%s/%d", place, i))
		if err != nil {
			return nil, nil, err
		}
		step.Each.Sources[i] = separated
		pieces = append(pieces, more...)
	}
	return step, pieces, nil
}

// separateSource gives a copy of the source that refers to its table instead of holding it, and the table's pieces.
func separateSource(source *messages.Source, place string) (*messages.Source, []*messages.UploadRequest, error) {
	table, err := describeTable(source, place)
	if err != nil {
		return nil, nil, err
	}
	separated := ShallowCopy(source)
	separated.Values = nil
	separated.Upload = table
	return separated, piecesOf(source, table.Id), nil
}

func describeTable(source *messages.Source, place string) (*messages.UploadedTable, error) {
	values, columns := source.GetValues(), columnsOf(source)
	if size := wireSize(values) - valueOverhead*len(values); size > messages.MaxItemBytes {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID,
			"the items take %d MiB, over the limit of %d MiB for one list; split them", size>>20, messages.MaxItemBytes>>20)
	}
	digest := digestOf(values)
	id := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%s", place, columns, digest))
	return &messages.UploadedTable{Id: hex.EncodeToString(id[:16]), Rows: int64(len(values) / columns), Digest: digest}, nil
}

func piecesOf(source *messages.Source, id string) (pieces []*messages.UploadRequest) {
	values, columns := source.GetValues(), columnsOf(source)
	for start, end := 0, 0; start < len(values); start = end {
		for size := 0; end < len(values) && size < pieceSize; end += columns {
			size += wireSize(values[end : end+columns])
		}
		pieces = append(pieces, &messages.UploadRequest{Id: id, FirstRow: int64(start / columns), Columns: int32(columns), Values: values[start:end]})
	}
	return pieces
}

func digestOf(values []string) string {
	hash := sha256.New()
	var buffer []byte
	for _, value := range values {
		buffer = append(binary.AppendUvarint(buffer[:0], uint64(len(value))), value...)
		hash.Write(buffer)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
