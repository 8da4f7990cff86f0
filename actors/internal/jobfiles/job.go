// Package jobfiles works out the paths that one job reads and makes. It never looks at a disk: the leader knows paths,
// and the worker knows files.
package jobfiles

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Job is a job of a command, with its item.
type Job struct {
	Step  *plan.Step
	Index int64
	Item  []string

	// named remembers the outputs that were used by name. A path may be made from others, so working one out each time
	// could take exponential time.
	named map[*plan.Output][]string
	// gathered holds the files of all the jobs that succeeded, as this step sees them, for the names that stand for those.
	gathered map[*plan.Output][]string
}

// String names the job so that its row can be found.
func (j *Job) String() string {
	const longest = 80
	if len(j.Step.Columns) == 0 {
		return fmt.Sprintf("step %q", j.Step.Name)
	}
	label := fmt.Sprintf("job %d of step %q", j.Index, j.Step.Name)
	if len(j.Item) == 0 {
		return label
	}
	item := strings.Join(j.Item, " ")
	if len(item) > longest {
		item = item[:longest] + "..."
	}
	return fmt.Sprintf("%s (%q)", label, item)
}

// Outputs gives the paths of the job's outputs.
func (j *Job) Outputs() []string {
	var paths []string
	for _, output := range j.Step.Outputs() {
		paths = j.appendOutput(paths, output)
	}
	return paths
}

// appendOutput adds the job's paths for one of its step's outputs. In a gang, a path that is the same for all members
// is the master's alone.
func (j *Job) appendOutput(paths []string, output *plan.Output) []string {
	before := len(paths)
	paths = output.Path.AppendFor(paths, j.fill(j.Step))
	if j.Step.IsGang() && j.Index > 1 {
		master := Job{Step: j.Step, Index: 1}
		if slices.Equal(paths[before:], master.appendOutput(nil, output)) {
			return paths[:before]
		}
	}
	return paths
}

// Inputs gives the declared inputs. Unless [Builder.Files] has been called, it leaves out those that are made from a gathered name.
func (j *Job) Inputs() (paths, patterns []string) {
	for _, input := range j.Step.Files.Inputs {
		if input.IsPattern {
			patterns = input.AppendFor(patterns, j.fill(j.Step))
		} else {
			paths = input.AppendFor(paths, j.fill(j.Step))
		}
	}
	// An empty cell in a column of optional files names none.
	return slices.DeleteFunc(paths, func(name string) bool { return name == "" }), patterns
}

// MadeInputs gives the outputs that it reads of the jobs with its own items. Those that it gathers are left out.
func (j *Job) MadeInputs() (paths []string) {
	for _, read := range j.Step.Files.Reads {
		if !read.Gathered {
			paths = append(paths, j.pathsOf(read.Visible, j.Step)...)
		}
	}
	return paths
}

// checkStarts refuses an input that an empty value would turn into the whole disk.
func (j *Job) checkStarts() error {
	for _, input := range j.Step.Files.Inputs {
		if err := input.CheckStart(j.fill(j.Step)); err != nil {
			return fmt.Errorf("in the input %q, %w; correct or remove the item", input.Typed, err)
		}
	}
	return nil
}

// Command gives the job's command on a candidate. If the step has files, [Builder.Files] must have been called.
func (j *Job) Command(candidate int32) ([]string, error) {
	command := j.Step.Candidates[candidate].Command
	args := command.For(j.fill(j.Step))
	if len(j.gathered) == 0 || fitsCommandLine(args) {
		return args, nil
	}
	for _, use := range command.Uses() {
		if name := j.Step.Names[use.Name]; name.Gathered && !use.List {
			return nil, fmt.Errorf("the %d files of {%s} are too many for a command line; write {%[2]s:list} for a file that lists them",
				len(j.gathered[name.Output]), name.Name)
		}
	}
	return args, nil
}

func fitsCommandLine(args []string) bool {
	isTooLong := func(arg string) bool { return len(arg) >= template.MaxArgument }
	return totalLength(args) <= messages.MaxCommand && !slices.ContainsFunc(args, isTooLong)
}

// fill gives the values of the placeholders of this job's step, or of one that it follows.
func (j *Job) fill(step *plan.Step) template.Job {
	filling := template.Job{Values: j.Item, Index: j.Index}
	if len(step.Names) > 0 {
		filling.Paths = func(name int) []string { return withoutSlashes(j.pathsOf(step.Names[name], step)) }
	}
	return filling
}

// pathsOf gives what an output stands for in the reader's working directory.
func (j *Job) pathsOf(output plan.Visible, reader *plan.Step) []string {
	if output.Gathered {
		return j.gathered[output.Output]
	}
	paths, found := j.named[output.Output]
	if !found {
		paths = output.Path.AppendFor(nil, j.fill(output.Step))
		if j.named == nil {
			j.named = map[*plan.Output][]string{}
		}
		j.named[output.Output] = paths
	}
	return seenFrom(reader, output.Step, paths)
}

func seenFrom(reader, maker *plan.Step, paths []string) []string {
	way, _ := reader.WayTo(maker)
	if way == "" {
		return paths
	}
	moved := make([]string, len(paths))
	for i, name := range paths {
		moved[i] = name
		if !plan.IsAbsolute(name) {
			moved[i] = way + name
		}
	}
	return moved
}

// withoutSlashes gives folders as a placeholder has them, so that {dir}/file and {dir/} work as they do for an item.
func withoutSlashes(paths []string) []string {
	if !slices.ContainsFunc(paths, wire.IsFolder) {
		return paths
	}
	trimmed := make([]string, len(paths))
	for i, name := range paths {
		trimmed[i] = strings.TrimRight(name, "/")
	}
	return trimmed
}

// Locate gives the form in which paths are compared: clean, and as absolute as the step's directory is.
func Locate(step *plan.Step, name string) string {
	if plan.IsAbsolute(name) {
		return path.Clean(name)
	}
	return path.Join(step.Spec.Cwd, name)
}

// Folder gives the folder that holds a located path, or "" at the top.
func Folder(located string) string { return located[:max(0, strings.LastIndexByte(located, '/'))] }
