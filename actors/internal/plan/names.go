package plan

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
)

// maxVisible bounds the outputs that each step sees or reads, summed over a workflow. In a chain of steps that follow
// one another, that sum grows with the square of the length.
const maxVisible = 1_000_000

// Visible is an output as one step sees it.
type Visible struct {
	*Output
	// Gathered says that it stands for the files of all the jobs that succeeded, and not for those of the same items.
	Gathered bool
}

// collectNames sets s.Names: the step's own named outputs, those that it follows, and those of its other parents.
func (s *Step) collectNames() error {
	var candidates []Visible
	for _, output := range s.outputs {
		if output.Name != "" && (!template.IsName(output.Name) || len(output.Name) > messages.MaxName) {
			return s.invalid("outputs", "%.*q cannot be an output's name; start with a letter, and use only letters, digits, _ and -",
				messages.MaxName, output.Name)
		}
		candidates = append(candidates, Visible{Output: output})
	}
	for _, parent := range s.Follow {
		if err := s.takeRoom(len(parent.Names)); err != nil {
			return err
		}
		for _, name := range parent.Names {
			if !name.Gathered {
				candidates = append(candidates, name)
			}
		}
	}
	for _, edge := range s.Parents {
		if err := s.takeRoom(len(edge.Step.outputs)); err != nil {
			return err
		}
		for _, output := range edge.Step.outputs {
			candidates = append(candidates, Visible{Output: output, Gathered: true})
		}
	}
	return s.keepNames(candidates)
}

// keepNames keeps the first mention of each named output, so one that is followed is never gathered.
func (s *Step) keepNames(candidates []Visible) error {
	known := map[string]*Output{}
	for _, candidate := range candidates {
		key := template.Fold(candidate.Name)
		switch first := known[key]; {
		case key == "" || first == candidate.Output:
		case first == nil:
			known[key] = candidate.Output
			s.Names = append(s.Names, candidate)
		case first.Step == candidate.Step:
			return s.invalid("outputs", "two outputs are called %q; give each its own name", candidate.Name)
		case s.IsFunction():
			// A function uses no name itself. A command that follows it finds the clash.
			s.Names = append(s.Names, candidate)
		default:
			return s.invalid("outputs", "{%s} would stand for an output of step %q and for one of step %q; rename one of them",
				candidate.Name, candidate.Step.Name, first.Step.Name)
		}
	}
	if len(known) == 0 || s.IsFunction() {
		return nil
	}
	for _, column := range s.Columns {
		if output := known[template.Fold(column)]; output != nil {
			return s.invalid("outputs", "{%s} would stand for a column and for an output of step %q; rename the output", output.Name, output.Step.Name)
		}
	}
	return nil
}

func (s *Step) takeRoom(outputs int) error {
	s.scope.room -= outputs
	if s.scope.room < 0 {
		return s.invalid("outputs", "the steps can see more than the limit of %d outputs of others, all together; "+
			"use each to run one step over many items", maxVisible)
	}
	return nil
}

// templateItems describes all that the step's placeholders can stand for.
func (s *Step) templateItems() template.Items {
	items := template.Items{Columns: s.Columns, PerJob: int(s.ItemsPerJob())}
	// A gang without files keeps its command as typed, so that it means the same whether or not it is staged.
	items.Numbered = s.IsGang() && declaresFiles(s.Spec)
	for _, name := range s.Names {
		items.Names = append(items.Names, template.Name{Text: name.Name, Gathered: name.Gathered, Own: name.Step == s})
	}
	if s.scope != nil && len(s.scope.makers) > 0 {
		items.Hidden = s.scope.explainHidden
	}
	return items
}

// explainHidden refuses the name of an output that a step cannot see, which would otherwise reach its command as typed.
func (scope *fileScope) explainHidden(name string) error {
	if maker, found := scope.makers[name]; found {
		return fmt.Errorf("is an output of step %q, which this step does not follow; follow it, or name it in after or after_any", maker)
	}
	return nil
}

// checkNameCycles refuses outputs whose paths are made from one another.
func (s *Step) checkNameCycles() error {
	const (
		unseen = iota
		open
		done
	)
	states := map[*Output]int{}
	var leadsToCycle func(output *Output) bool
	leadsToCycle = func(output *Output) bool {
		if output.Step != s || states[output] != unseen {
			return states[output] == open
		}
		states[output] = open
		found := slices.ContainsFunc(output.Path.Uses(), func(use template.Use) bool { return leadsToCycle(s.Names[use.Name].Output) })
		states[output] = done
		return found
	}
	for _, output := range s.outputs {
		if leadsToCycle(output) {
			return s.invalid("outputs", "the output %.*q is made from a name that stands for itself; write the path out", messages.MaxName, output.Path.Typed)
		}
		for _, use := range output.Path.Uses() {
			if err := s.checkReach(s.Names[use.Name].Output); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkReach refuses another step's output if there is no saying where it is from this step's working directory.
func (s *Step) checkReach(output *Output) error {
	if _, ok := s.WayTo(output.Step); !ok && !IsAbsolute(output.Path.Typed) {
		return s.invalid("cwd", "it reads the outputs of step %q, which runs in another directory that is not absolute; give both steps absolute ones",
			output.Step.Name)
	}
	return nil
}

// WayTo gives what to put before a path that is relative in another step's working directory, so that it leads to the
// same file from this step's.
func (s *Step) WayTo(other *Step) (prefix string, ok bool) {
	if s.Spec.Cwd == other.Spec.Cwd {
		return "", true
	}
	here, there := path.Clean(s.Spec.Cwd), path.Clean(other.Spec.Cwd)
	if here == there {
		return "", true
	}
	if below, ok := strings.CutPrefix(there, here+"/"); ok {
		return below + "/", true
	}
	// A way up is the last choice, because it leads elsewhere if this step's directory is a link.
	if IsAbsolute(there) {
		return strings.TrimSuffix(there, "/") + "/", true
	}
	way, err := filepath.Rel(here, there)
	return filepath.ToSlash(way) + "/", err == nil && !IsAbsolute(here)
}

var windowsRoot = regexp.MustCompile(`^([A-Za-z]:[\\/]|\\\\)`)

// IsAbsolute reports whether a path is absolute on a worker, whose system may differ from the leader's.
func IsAbsolute(name string) bool {
	return strings.HasPrefix(name, "/") || len(name) > 2 && (name[1] == ':' || name[1] == '\\') && windowsRoot.MatchString(name)
}
