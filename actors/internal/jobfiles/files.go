package jobfiles

import (
	"fmt"
	"strings"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// History tells what the steps of one workflow have done.
type History interface {
	// EachSuccess visits the step's jobs that succeeded, in item order, until visit fails.
	EachSuccess(step *plan.Step, visit func(index int64, item []string) error) error
	// Made gives the sum of what those jobs made.
	Made(step *plan.Step) ([]byte, error)
}

// Builder builds the files of one workflow's jobs. It keeps what the jobs of a step share, so it must not outlive the
// state that its history shows.
type Builder struct {
	history History
	// step is the step for which gathered and upstream were read.
	step     *plan.Step
	gathered map[*plan.Output][]string
	upstream []*wire.Files_Upstream
}

// NewBuilder makes a Builder.
func NewBuilder(history History) *Builder { return &Builder{history: history} }

// Files gives what the worker needs to know of a job's files, or nil if its step has none.
func (b *Builder) Files(job *Job) (*wire.Files, error) {
	spec := job.Step.Files
	if spec == nil {
		return nil, nil
	}
	if err := b.read(job.Step); err != nil {
		return nil, err
	}
	job.gathered = b.gathered
	files := &wire.Files{
		Project: spec.Project, Workflow: spec.Workflow, Outputs: job.Outputs(),
		Upstream: b.upstream, EnvNames: spec.EnvNames, MustRun: spec.MustRun,
	}
	// The jobs of other steps were checked at the submit.
	if job.Step.HasLateItems() {
		if err := job.Check(files.Outputs); err != nil {
			return nil, err
		}
	}
	if err := job.checkStarts(); err != nil {
		return nil, err
	}
	files.Inputs, files.Patterns = job.Inputs()
	if err := job.checkInside("input", files.Inputs, files.Patterns); err != nil {
		return nil, err
	}
	for _, read := range spec.Reads {
		paths := job.pathsOf(read.Visible, job.Step)
		if read.Listed {
			list, err := newList(read.Name, len(files.MadeInputs), paths)
			if err != nil {
				return nil, err
			}
			files.Lists = append(files.Lists, list)
		}
		files.MadeInputs = append(files.MadeInputs, paths...)
	}
	if Size(files) > messages.MaxPathBytes {
		return nil, errTooManyPaths
	}
	return files, nil
}

var errTooManyPaths = fmt.Errorf("the paths of its inputs and outputs are over the limit of %d MiB; name their folder instead", messages.MaxPathBytes>>20)

func newList(name string, first int, paths []string) (*wire.Files_List, error) {
	for _, listed := range paths {
		if strings.Contains(listed, "\n") {
			return nil, fmt.Errorf("{%s:list} has one file a line, but the name %q holds a line break; write {%[1]s}", name, listed)
		}
	}
	return &wire.Files_List{Marker: template.ListMarker(name), First: int32(first), Count: int32(len(paths))}, nil
}

// read fetches what is the same for all the jobs of a step.
func (b *Builder) read(step *plan.Step) error {
	if b.step == step {
		return nil
	}
	*b = Builder{history: b.history}
	for _, parent := range step.Files.Upstream {
		made, err := b.history.Made(parent)
		if err != nil {
			return err
		}
		b.upstream = append(b.upstream, &wire.Files_Upstream{Step: parent.Name, Made: made})
	}
	if err := b.gather(step); err != nil {
		return err
	}
	b.step = step
	return nil
}

func (b *Builder) gather(step *plan.Step) error {
	size := 0
	for _, read := range step.Files.Reads {
		if !read.Gathered {
			continue
		}
		var all []string
		err := b.history.EachSuccess(read.Step, func(index int64, item []string) error {
			maker := Job{Step: read.Step, Index: index, Item: item}
			paths := seenFrom(step, read.Step, maker.appendOutput(nil, read.Output))
			all = append(all, paths...)
			size += totalLength(paths)
			if size > messages.MaxPathBytes {
				return errTooManyPaths
			}
			return nil
		})
		if err != nil {
			return err
		}
		if b.gathered == nil {
			b.gathered = map[*plan.Output][]string{}
		}
		b.gathered[read.Output] = all
	}
	return nil
}

// Size estimates the encoded size of a job's files, which may be nil.
func Size(files *wire.Files) int {
	if files == nil {
		return 0
	}
	size := len(files.Project) + len(files.Workflow) + len(files.MustRun) + totalLength(files.EnvNames) +
		totalLength(files.Outputs) + totalLength(files.Inputs) + totalLength(files.Patterns) + totalLength(files.MadeInputs)
	for _, parent := range files.Upstream {
		size += len(parent.Step) + wire.MadeBytes + 3*fieldOverhead
	}
	return size
}

// fieldOverhead is the most that a path's tag and length take.
const fieldOverhead = 3

func totalLength(texts []string) (total int) {
	for _, text := range texts {
		total += len(text) + fieldOverhead
	}
	return total
}
