package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// IsStaged reports whether each of the step's jobs runs in a folder of its own. That of a function never does.
func (s *Step) IsStaged() bool { return s.scope != nil && s.scope.staged && !s.IsFunction() }

// LeavesFolder reports whether the step is staged, and a relative path leads from its working directory out of the
// workflow's folder.
func (s *Step) LeavesFolder(name string) bool {
	return s.IsStaged() && strings.Contains(name, "..") && !IsAbsolute(name) && climbs(path.Join(s.Spec.Cwd, name))
}

func climbs(clean string) bool { return clean == ".." || strings.HasPrefix(clean, "../") }

// ErrOutside is the error for a path for which [Step.LeavesFolder] holds. The kind says what the path is to the job.
func ErrOutside(kind, name string) error {
	return fmt.Errorf("the %s %.*q leaves the workflow's folder, and only what is in that is staged; move it there, "+
		"run from a folder that holds it, or give an absolute path that the workers have", kind, messages.MaxName, name)
}

// checkStaysInside refuses what leaves the folder as it is typed, and so for items that are not known yet too.
func (s *Step) checkStaysInside() error {
	if !s.IsStaged() {
		return nil
	}
	if cwd := s.Spec.Cwd; IsAbsolute(cwd) || climbs(path.Clean(cwd)) {
		return s.invalid("cwd", "the directory %.*q is not in the workflow's folder, of which each staged job gets its own; "+
			"give one relative to that folder, or begin the command with cd", messages.MaxName, cwd)
	}
	for _, input := range s.Spec.Inputs {
		if s.LeavesFolder(input) {
			return s.invalid("inputs", "%v", ErrOutside("input", input))
		}
	}
	for _, output := range s.Spec.Outputs {
		if s.LeavesFolder(output.GetPath()) {
			return s.invalid("outputs", "%v", ErrOutside("output", output.Path))
		}
	}
	return nil
}

// SnapshotUpload gives the table of a workflow's staged files, if that was uploaded.
func SnapshotUpload(spec *messages.Workflow) (table Upload, uploaded bool) {
	upload := spec.GetStagedFiles().GetUpload()
	if upload == nil {
		return Upload{}, false
	}
	return Upload{upload.Id, upload.Rows, len(spec.StagedFiles.Columns)}, true
}

func checkStaged(spec *messages.Workflow) error {
	if spec.Stage && spec.Updates != 0 {
		return invalid("updates", "a staged workflow cannot update another; run it again without --resume, and the jobs whose inputs are unchanged are reused")
	}
	return CheckSnapshot(spec)
}

// CheckSnapshot checks the shape of the table of staged files, and none of its rows.
func CheckSnapshot(spec *messages.Workflow) error {
	const field = "staged_files"
	table := spec.GetStagedFiles()
	if table == nil {
		return nil
	}
	columns := wire.StagedColumns()
	rows := max(int64(len(table.Values)/len(columns)), table.Upload.GetRows())
	switch {
	case !spec.Stage:
		return invalid(field, "the workflow has staged files, and is not staged; set stage too")
	case !slices.Equal(table.Columns, columns) || len(table.Values)%len(columns) != 0:
		return invalid(field, "the staged files must be whole rows of the columns %s", strings.Join(columns, ", "))
	case table.Range != nil || table.Upload != nil && len(table.Values) > 0:
		return invalid(field, "the staged files are either values or an upload")
	case rows > messages.MaxStagedFiles:
		return invalid(field, "%d files are over the limit of %d for a staged workflow; pack them into archives", rows, messages.MaxStagedFiles)
	}
	return nil
}
