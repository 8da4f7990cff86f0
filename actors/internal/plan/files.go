package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
)

// Files is what a step's jobs read and make.
type Files struct {
	// Project and Workflow say where the records of the outputs are kept, and under which name.
	Project, Workflow string
	// State is the project's folder of records, as a clean path.
	State   string
	Inputs  []*template.Path
	Outputs []*Output
	// Reads holds the outputs of other steps that are its inputs.
	Reads []Read
	// Upstream holds the steps with outputs that it is after.
	Upstream []*Step
	EnvNames []string
	// MustRun, if set, says why no job is reused.
	MustRun string
	common  bool
}

// Output is one of a step's outputs.
type Output struct {
	Step *Step
	Name string
	Path *template.Path
}

// Read is an output that another step reads.
type Read struct {
	Visible
	// Listed says that the command has {name:list}.
	Listed bool
}

// Outputs gives the step's outputs, if it has any.
func (s *Step) Outputs() []*Output { return s.outputs }

// HasOutputs reports whether any step has an output.
func (p *Plan) HasOutputs() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return len(s.outputs) > 0 })
}

// HasLateOutputs reports whether the step has each.from, and outputs become known when it gets its items.
func (s *Step) HasLateOutputs() bool {
	hasOutputs := func(step *Step) bool { return len(step.outputs) > 0 }
	return s.From != nil && (hasOutputs(s) || slices.ContainsFunc(s.Heirs, hasOutputs))
}

func declaresFiles(spec *messages.Step) bool { return len(spec.GetInputs())+len(spec.GetOutputs()) > 0 }

// A fileScope is what compiling a step's files needs to know of the whole workflow.
type fileScope struct {
	project, workflow string
	// makers holds, by folded name, the first step that has an output of that name.
	makers map[string]string
	// room is how many more times a step may see or read an output.
	room   int
	staged bool
}

// newFileScope gives nil for a workflow that is not staged and has no inputs or outputs, whose steps can each be compiled alone.
func newFileScope(spec *messages.Workflow) *fileScope {
	first := slices.IndexFunc(spec.Steps, declaresFiles)
	if first < 0 && !spec.Stage {
		return nil
	}
	scope := &fileScope{
		workflow: cmp.Or(spec.Name, nameOf(spec.Steps[0])),
		makers:   map[string]string{},
		room:     maxVisible,
		staged:   spec.Stage,
	}
	if !spec.Stage {
		scope.project = cmp.Or(spec.Project, spec.Steps[first].Cwd, ".")
	}
	for _, step := range slices.Backward(spec.Steps) {
		for _, output := range step.GetOutputs() {
			if output.GetName() != "" {
				scope.makers[template.Fold(output.Name)] = nameOf(step)
			}
		}
	}
	return scope
}

// compileOutputs compiles the step's outputs, and finds the names that it can use. Its parents must have been compiled.
func (s *Step) compileOutputs() error {
	if s.scope == nil {
		return nil
	}
	if err := s.checkFilesAllowed(); err != nil {
		return err
	}
	for _, spec := range s.Spec.Outputs {
		s.outputs = append(s.outputs, &Output{Step: s, Name: spec.GetName()})
	}
	if err := s.collectNames(); err != nil {
		return err
	}
	if err := s.checkStaysInside(); err != nil {
		return err
	}
	items := s.templateItems()
	for i, spec := range s.Spec.Outputs {
		var err error
		if s.outputs[i].Path, err = template.Output(spec.GetPath(), items); err != nil {
			return s.invalid("outputs", "the output %.*q: %v", messages.MaxName, spec.GetPath(), err)
		}
	}
	return s.checkNameCycles()
}

func (s *Step) checkFilesAllowed() error {
	field := "outputs"
	if len(s.Spec.Outputs) == 0 {
		field = "inputs"
	}
	switch {
	case !declaresFiles(s.Spec):
		return nil
	case s.IsFunction():
		return s.invalid(field, "a function has no %s; they are for commands", field)
	case s.IsGang() && !s.IsStaged():
		return s.invalid(field, "a gang has no %s, because its members are not reused one by one; leave them out, or use --stage", field)
	case len(s.Spec.Outputs) > messages.MaxStepOutputs:
		return s.invalid(field, "%d outputs is over the limit of %d for a step; make them in a folder, and name that",
			len(s.Spec.Outputs), messages.MaxStepOutputs)
	}
	return nil
}

// compileFiles sets s.Files once the step's outputs and commands are compiled.
func (s *Step) compileFiles() error {
	if s.scope == nil || s.IsFunction() {
		return nil
	}
	inputs, uses, err := s.compileInputs()
	if err != nil {
		return err
	}
	for _, candidate := range s.Candidates {
		uses = append(uses, candidate.Command.Uses()...)
	}
	reads, err := s.collectReads(uses)
	if err != nil {
		return err
	}
	if !declaresFiles(s.Spec) && len(reads) == 0 && !s.IsStaged() {
		return nil
	}
	if s.IsGang() && !s.IsStaged() {
		return s.invalid("gang", "a gang has no inputs, so it cannot use {%s}; write the paths out", reads[0].Name)
	}
	s.Files = &Files{
		Project: s.scope.project, Workflow: s.scope.workflow, State: path.Join(s.scope.project, ".muster"),
		Inputs: inputs, Outputs: s.outputs, Reads: reads,
	}
	s.Files.common = s.findCommonFiles()
	if len(s.outputs) > 0 {
		s.Files.EnvNames = slices.Concat(slices.Sorted(maps.Keys(s.Spec.Env)), slices.Sorted(maps.Keys(s.Spec.ExpandedEnv)))
		s.Files.MustRun = s.mustRun()
	}
	// A staged job is given what those steps made, and so needs no sum of it.
	if len(s.outputs) > 0 && !s.IsStaged() {
		s.Files.Upstream = s.upstream()
	}
	return nil
}

func (s *Step) compileInputs() (inputs []*template.Path, uses []template.Use, err error) {
	items := s.templateItems()
	for _, typed := range s.Spec.Inputs {
		input, err := template.Input(typed, items)
		if err != nil {
			return nil, nil, s.invalid("inputs", "the input %.*q: %v", messages.MaxName, typed, err)
		}
		uses = append(uses, input.Uses()...)
		// Using another step's output has made it an input already.
		if !input.IsName() || s.Names[input.Uses()[0].Name].Step == s {
			inputs = append(inputs, input)
		}
	}
	return inputs, uses, nil
}

// collectReads gives the outputs of the steps that this one follows, and then the other outputs that it uses by name.
func (s *Step) collectReads(uses []template.Use) ([]Read, error) {
	var reads []Read
	places := map[*Output]int{}
	add := func(output Visible, listed bool) {
		place, found := places[output.Output]
		if !found {
			place = len(reads)
			places[output.Output] = place
			reads = append(reads, Read{Visible: output})
		}
		reads[place].Listed = reads[place].Listed || listed
	}
	for _, parent := range s.Follow {
		for _, output := range parent.outputs {
			add(Visible{Output: output}, false)
		}
	}
	for _, use := range uses {
		if name := s.Names[use.Name]; name.Step != s {
			add(name, use.List)
		}
	}
	gathered := map[*Step]bool{}
	for _, read := range reads {
		if err := s.checkReach(read.Output); err != nil {
			return nil, err
		}
		if read.Gathered && !gathered[read.Step] {
			gathered[read.Step] = true
			s.UseSurvivorsOf(read.Step)
		}
	}
	return reads, s.takeRoom(len(reads))
}

// upstream lists the parents with outputs that the step waits for as a whole.
func (s *Step) upstream() []*Step {
	var steps []*Step
	for _, edge := range s.Parents {
		if !edge.ByItem && len(edge.Step.outputs) > 0 {
			steps = append(steps, edge.Step)
		}
	}
	// The order in which a workflow names them must not decide reuse.
	slices.SortFunc(steps, func(a, b *Step) int { return cmp.Compare(a.Name, b.Name) })
	return steps
}

// mustRun says why no job of the step can be reused, if that is so. A parent with no outputs may have changed anything,
// unless the step says what it reads. One that is named only in from or gather does not count, because what it gives is
// in the command or on the standard input, and those are compared.
func (s *Step) mustRun() string {
	if s.Spec.Rerun {
		return "a rerun was asked for"
	}
	if s.IsGang() {
		return "a gang is never reused"
	}
	if len(s.Spec.Inputs) > 0 {
		return ""
	}
	waited := map[string]bool{}
	for _, name := range slices.Concat(s.Spec.After, s.Spec.AfterAny, s.Spec.Each.GetFollow()) {
		waited[name] = true
	}
	for _, edge := range s.Parents {
		if parent := edge.Step; waited[parent.Name] && len(parent.outputs) == 0 {
			return fmt.Sprintf("it is after step %q, which has no outputs, and it declares no inputs", parent.Name)
		}
	}
	return ""
}
