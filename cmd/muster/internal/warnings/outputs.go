package warnings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
)

var outputRules = []rule{
	eachStep(slurmsOutput),
	eachStep(snakemakesFiles),
}

// slurmsPattern matches what sbatch fills in: the job's id or name, and its place in an array.
var slurmsPattern = regexp.MustCompile(`%\d*[jJAax]([._/-]|$)`)

func slurmsOutput(step *messages.Step) string {
	for _, output := range step.Outputs {
		if slurmsPattern.MatchString(output.Path) {
			return inStep(step, fmt.Sprintf("the output %.60q is a file that the command must make, and unlike Slurm's --output redirects nothing; "+
				"use --bash (bash:) with > FILE, and {#} for the job's number", output.Path))
		}
	}
	return ""
}

var (
	// nameInBraces is what could be the placeholder of an output. Doubled braces match whole, and so name none.
	nameInBraces = regexp.MustCompile(`\{\{.*?\}\}|\$?\{(\pL[\pL\d_-]*)(?:` + suffix + `|:list)\}`)
	snakemakes   = regexp.MustCompile(`(?:^|[^${])(\{(input|output)(?:\.\w+|\[\d+\])?\})`)
)

// snakemakesFiles tells of {input} and {output} in a step that has files, where nothing is called so.
func snakemakesFiles(step *messages.Step) string {
	typed := snakemakesPlaceholder(step)
	if typed == "" {
		return ""
	}
	return inStep(step, typed+" stays as typed, unlike in Snakemake; write the path itself, or give an output a name, "+
		"as in outputs: {out: PATH} or --output out=PATH, and write {out}")
}

func snakemakesPlaceholder(step *messages.Step) string {
	if !workflowfile.HasFiles(step) {
		return ""
	}
	for _, match := range snakemakes.FindAllStringSubmatch(strings.Join(commandTexts(step), " "), -1) {
		isName := func(column string) bool { return strings.EqualFold(strings.TrimSpace(column), match[2]) }
		if !slices.ContainsFunc(columnsOf(step), isName) {
			return match[1]
		}
	}
	return ""
}

// asJobsSeeIt gives the workflow as the rules are to see it: a step that follows another has that one's items, and the name
// of an output is a plain word. The leader refuses a name that a step cannot see, so it does not matter whose it is.
func asJobsSeeIt(workflow *messages.Workflow) *messages.Workflow {
	names := map[string]bool{}
	for _, step := range workflow.GetSteps() {
		for _, output := range step.Outputs {
			if output.Name != "" {
				names[strings.ToLower(output.Name)] = true
			}
		}
	}
	follows := func(step *messages.Step) bool { return len(step.Each.GetFollow()) > 0 }
	if len(names) == 0 && !slices.ContainsFunc(workflow.GetSteps(), follows) {
		return workflow
	}
	origins := workflowfile.OriginsOf(workflow.Steps)
	seen := shallowCopy(workflow)
	seen.Steps = nil
	for _, step := range workflow.Steps {
		step = withNamesAsWords(step, names)
		step.Each = origins.Items(step)
		seen.Steps = append(seen.Steps, step)
	}
	return seen
}

func withNamesAsWords(step *messages.Step, names map[string]bool) *messages.Step {
	fill := func(text string) string {
		return nameInBraces.ReplaceAllStringFunc(text, func(typed string) string {
			if name := nameInBraces.FindStringSubmatch(typed)[1]; typed[0] == '{' && names[strings.ToLower(name)] {
				return name
			}
			return typed
		})
	}
	fillAll := func(words []string) (filled []string) {
		for _, word := range words {
			filled = append(filled, fill(word))
		}
		return filled
	}
	seen := shallowCopy(step)
	seen.Run, seen.Shell, seen.Bash = fillAll(step.Run), fill(step.Shell), fill(step.Bash)
	seen.Candidates = nil
	for _, c := range step.Candidates {
		seen.Candidates = append(seen.Candidates, &messages.Candidate{Needs: c.Needs, Run: fillAll(c.Run), Shell: fill(c.Shell), Bash: fill(c.Bash)})
	}
	return seen
}

// shallowCopy spares copying the items, of which there may be millions.
func shallowCopy[M proto.Message](message M) M {
	copied := message.ProtoReflect().New()
	message.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		copied.Set(field, value)
		return true
	})
	return copied.Interface().(M)
}
