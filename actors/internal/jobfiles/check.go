package jobfiles

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages/wire"
)

// maxMatches bounds the pairs of a pattern and an output that are compared for one job, since a job with many items
// has many of both. The worker still moves aside, and does not destroy, a file that such a pattern would have found.
const maxMatches = 4096

// Check refuses a job whose outputs, which are given, would take the place of something that it needs. Muster clears an
// output's path before each attempt.
func (j *Job) Check(outputs []string) error {
	for _, output := range j.Step.Outputs() {
		if strings.HasPrefix(output.Path.Typed, "~/") {
			return fmt.Errorf("the output %q starts with ~, which only a shell takes for a home folder; write the path in full", output.Path.Typed)
		}
		if err := output.Path.CheckValues(j.fill(j.Step)); err != nil {
			return fmt.Errorf("in the output %q, %w; correct or remove the item", output.Path.Typed, err)
		}
	}
	if err := j.checkInside("output", outputs); err != nil {
		return err
	}
	own := make(ownOutputs, len(outputs))
	for _, output := range outputs {
		located := Locate(j.Step, output)
		if err := j.checkPlace(output, located); err != nil {
			return err
		}
		if _, twice := own[located]; twice {
			return fmt.Errorf("it has the output %q twice; give each output a path of its own", output)
		}
		own[located] = output
	}
	if err := j.checkNesting(own, outputs); err != nil {
		return err
	}
	if err := j.checkInputs(own, outputs); err != nil {
		return err
	}
	return j.checkItem(own)
}

// CheckInputsInside refuses a staged job with a declared input that leaves the workflow's folder.
func (j *Job) CheckInputsInside() error {
	inputs, patterns := j.Inputs()
	return j.checkInside("input", inputs, patterns)
}

func (j *Job) checkInside(kind string, lists ...[]string) error {
	for _, list := range lists {
		if at := slices.IndexFunc(list, j.Step.LeavesFolder); at >= 0 {
			return plan.ErrOutside(kind, list[at])
		}
	}
	return nil
}

// ownOutputs holds a job's outputs by their located paths.
type ownOutputs map[string]string

// holding finds the output that is a located path, or a folder above it.
func (own ownOutputs) holding(located string) (output string, found bool) {
	for ; located != "" && !found; located = Folder(located) {
		output, found = own[located]
	}
	return output, found
}

func (own ownOutputs) verb(located string) string {
	if _, is := own[located]; is {
		return "is"
	}
	return "holds"
}

func (j *Job) checkNesting(own ownOutputs, outputs []string) error {
	if len(outputs) < 2 {
		return nil
	}
	for _, output := range outputs {
		if holder, found := own.holding(Folder(Locate(j.Step, output))); found {
			return fmt.Errorf("the output %q holds the output %q; name only the folder, or only what is in it", holder, output)
		}
	}
	return nil
}

func (j *Job) checkPlace(output, located string) error {
	state := j.Step.Files.State
	switch base := path.Base(located); {
	case len(output) > template.MaxPath:
		return fmt.Errorf("the path of the output %.60q... is over the limit of %d bytes", output, template.MaxPath)
	case strings.Contains(output, "\x00"):
		return fmt.Errorf("the output %q has a NUL byte, which no file's name can hold", output)
	case base == "/" || base == "." || base == ".." || within(path.Clean(j.Step.Spec.Cwd), located):
		return fmt.Errorf("the output %q is or holds the working directory; give the job a folder of its own, such as out/", output)
	case within(located, "/dev") && !strings.HasPrefix(located, "/dev/shm/"):
		return fmt.Errorf("the output %q is a device, and unlike Slurm's --output an output redirects nothing; name a file that the job makes", output)
	case j.Step.MayAnswerInFile() && within(located, wire.LargeResult):
		return fmt.Errorf("the output %q has the name under which a large answer is stored; give it another", output)
	case within(state, located) || within(located, state):
		return fmt.Errorf("the output %q would disturb %s, where Muster keeps its records; put it elsewhere", output, state)
	}
	return nil
}

// within reports whether one located path is the other, or lies below it.
func within(inner, outer string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (rest == "" || rest[0] == '/')
}

func (j *Job) checkInputs(own ownOutputs, outputs []string) error {
	const advice = "write the result to another path"
	inputs, patterns := j.Inputs()
	for _, input := range inputs {
		located := Locate(j.Step, input)
		if output, found := own.holding(located); found {
			return fmt.Errorf("the output %q %s the input %q; %s", output, own.verb(located), input, advice)
		}
	}
	for _, pattern := range patterns {
		base, _ := doublestar.SplitPattern(pattern)
		if output, found := own.holding(Locate(j.Step, base)); found {
			return fmt.Errorf("the output %q holds the input %q; %s", output, pattern, advice)
		}
		if len(patterns)*len(outputs) > maxMatches {
			continue
		}
		for _, output := range outputs {
			if matches(path.Clean(pattern), path.Clean(output)) {
				return fmt.Errorf("the output %q is one of the inputs %q; narrow the pattern, or %s", output, pattern, advice)
			}
		}
	}
	return nil
}

// matches reports whether a pattern is sure to find a path. A wildcard does not match a leading dot.
func matches(pattern, name string) bool {
	leadingDots := func(text string) int { return strings.Count("/"+text, "/.") }
	return leadingDots(name) <= leadingDots(pattern) && doublestar.MatchUnvalidated(pattern, name)
}

// checkItem refuses an output that is or holds a value of the item, taken as a path.
func (j *Job) checkItem(own ownOutputs) error {
	for _, value := range j.Item {
		if value == "" || len(value) > template.MaxPath {
			continue
		}
		located := Locate(j.Step, value)
		output, found := own.holding(located)
		if found && (own.verb(located) != "is" || !j.namesOutput(located)) {
			return fmt.Errorf("the output %q %s the item's own file %q; write the result to another path, such as one in out/",
				output, own.verb(located), value)
		}
	}
	return nil
}

// namesOutput reports whether a value that equals an output is there to name it, as a column called out or sample may
// be. An item that is one plain value is taken for a file, unless it is from a range of numbers.
func (j *Job) namesOutput(located string) bool {
	if isPlain(j.Step) {
		return false
	}
	isOutput := func(value string) bool { return Locate(j.Step, value) == located }
	for _, output := range j.Step.Outputs() {
		if output.Path.Takes(j.fill(j.Step), isOutput) {
			return true
		}
	}
	return false
}

func isPlain(step *plan.Step) bool {
	sources := step.Origin().Spec.Each.GetSources()
	isRange := len(sources) == 1 && sources[0].Range != nil
	return len(step.Columns) == 1 && step.Columns[0] == "" && !isRange
}
