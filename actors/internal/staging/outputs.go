package staging

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// CheckOutputs refuses files that are not exactly what a job's declared outputs could hold. It takes them in any order.
func CheckOutputs(job *jobfiles.Job, files []*messages.StagedFile) error {
	if len(files) > messages.MaxJobFiles {
		return fmt.Errorf("%d files are over the limit of %d for one job; pack them into an archive", len(files), messages.MaxJobFiles)
	}
	if frames.FilesSize(files) > messages.MaxJobFileNames {
		return fmt.Errorf("the list of them is over the limit of %d MiB; pack them into an archive", messages.MaxJobFileNames>>20)
	}
	for _, file := range files {
		if err := checkEntry(file); err != nil {
			return err
		}
	}
	made := listing(Sorted(files))
	if err := made.checkTree(); err != nil {
		return err
	}
	declared := make(map[*messages.StagedFile]bool, len(made))
	if answer := made.file(wire.LargeResult); answer != nil && job.Step.MayAnswerInFile() {
		declared[answer] = len(answer.Hash) > 0
	}
	for _, output := range slices.DeleteFunc(job.Outputs(), plan.IsAbsolute) {
		located := jobfiles.Locate(job.Step, output)
		found := made.at(located)
		if len(found) == 0 {
			return fmt.Errorf("%.256q is missing", output)
		}
		// A link may lead to a file or to a folder.
		if first := found[0]; wire.IsFolder(output) == (first.Path == located) && (first.Path != located || first.Link == "") {
			return fmt.Errorf("%.256q must be a folder if it ends in a slash, and otherwise a file", output)
		}
		for _, file := range found {
			declared[file] = true
		}
	}
	if at := slices.IndexFunc(made, func(file *messages.StagedFile) bool { return !declared[file] }); at >= 0 {
		return fmt.Errorf("%.256q is not among those that it declares", made[at].Path)
	}
	return nil
}

func checkEntry(file *messages.StagedFile) error {
	name := file.GetPath()
	if !wire.IsStagedPath(name) {
		return fmt.Errorf("%.256q is not a clean path within the workflow's folder", name)
	}
	_, hasHash := hashOf(file)
	switch {
	case len(name) > template.MaxPath:
		return errLongPath(name)
	case len(file.Link) > template.MaxPath || strings.Contains(file.Link, "\x00"):
		return fmt.Errorf("the link %.256q has a text that no link can have", name)
	case wire.IsFolder(name) || file.Link != "":
		if len(file.Hash) > 0 || wire.IsFolder(name) && file.Link != "" {
			return fmt.Errorf("%.256q is more than one of a file, a folder and a link", name)
		}
	case !hasHash:
		return fmt.Errorf("the hash of %.256q is not a SHA-256", name)
	case file.Size < 0 || file.Size > messages.MaxFileSize:
		return fmt.Errorf("the size of %.256q is not from 0 to the limit of %d GiB", name, int64(messages.MaxFileSize)>>30)
	}
	return nil
}

// withoutAnswer leaves a large answer out of what a job of the step has made, because that is its result and not a file for other jobs.
func withoutAnswer(step *plan.Step, made listing) listing {
	if !step.MayAnswerInFile() || made.file(wire.LargeResult) == nil {
		return made
	}
	return slices.DeleteFunc(slices.Clone(made), func(file *messages.StagedFile) bool { return file.Path == wire.LargeResult })
}
