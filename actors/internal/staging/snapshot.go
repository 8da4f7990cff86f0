package staging

import (
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Snapshot reads and checks the files that were sent with a workflow, and gives them in the order of their paths. The view
// is read only if their table was uploaded.
func Snapshot(view records.View, spec *messages.Workflow) ([]*messages.StagedFile, error) {
	var files listing
	if err := eachInSnapshot(view, spec, func(file *messages.StagedFile) { files = append(files, file) }); err != nil {
		return nil, err
	}
	files = Sorted(files)
	if err := files.checkTree(); err != nil {
		return nil, refuseSnapshot(err)
	}
	return files, nil
}

func eachInSnapshot(view records.View, spec *messages.Workflow, visit func(*messages.StagedFile)) error {
	if err := plan.CheckSnapshot(spec); err != nil {
		return err
	}
	visitRows := func(values []string) error {
		for row := range slices.Chunk(values, len(wire.StagedColumns())) {
			file, err := wire.ParseStagedRow(row)
			if err != nil {
				return refuseSnapshot(err)
			}
			if len(file.Path) > template.MaxPath {
				return refuseSnapshot(errLongPath(file.Path))
			}
			visit(file)
		}
		return nil
	}
	table, uploaded := plan.SnapshotUpload(spec)
	if !uploaded {
		return visitRows(spec.GetStagedFiles().GetValues())
	}
	record, err := records.Get[wire.UploadRecord](view, records.Upload(table.ID))
	if err != nil {
		return err
	}
	if record == nil || record.Rows != table.Rows || int(record.Columns) != table.Columns {
		return refuseSnapshot(fmt.Errorf("an upload of %d rows and %d columns is named, but %d rows of %d columns have arrived",
			table.Rows, table.Columns, record.GetRows(), record.GetColumns()))
	}
	return records.EachRows(view, table.ID, visitRows)
}

func errLongPath(name string) error {
	return fmt.Errorf("%.60q... is over the limit of %d bytes for a path", name, template.MaxPath)
}

func refuseSnapshot(cause error) error {
	refusal := messages.Refuse(messages.Refusal_CODE_INVALID, "in the staged files, %v", cause)
	refusal.Field = "staged_files"
	return refusal
}

// EachNeeded visits the stored files that workflows and schedules need, some of them more than once. Workflows come in
// the order of their ids, and then the schedules, with the id 0.
func EachNeeded(view records.View, visit func(workflow int64, hash wire.Hash, size int64)) error {
	var workflow int64
	visitFile := func(file *messages.StagedFile) {
		if hash, stored := hashOf(file); stored {
			visit(workflow, hash, file.Size)
		}
	}
	visitSpec := func(key records.Key) error {
		spec, err := records.Get[messages.Workflow](view, key)
		if err != nil {
			return err
		}
		return eachInSnapshot(view, spec, visitFile)
	}
	for _, id := range records.StagedWorkflows(view) {
		workflow = id
		if err := visitSpec(records.Spec(id)); err != nil {
			return err
		}
		err := records.EachOutputs(view, id, func(_ records.JobID, files []*messages.StagedFile) {
			for _, file := range files {
				visitFile(file)
			}
		})
		if err != nil {
			return err
		}
	}
	workflow = 0
	var err error
	schedules := records.ScheduledSpec("")
	view.Scan(schedules, schedules.End(), func(key, _ []byte) bool {
		err = visitSpec(key)
		return err == nil
	})
	return err
}

// hashOf reports false for a link or a folder, which has no content.
func hashOf(file *messages.StagedFile) (hash wire.Hash, stored bool) {
	if len(file.Hash) != len(hash) {
		return hash, false
	}
	return wire.Hash(file.Hash), true
}
