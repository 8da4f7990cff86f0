// Package plan checks a submitted workflow and works out all that follows from it alone: the graph,
// each step's needs and commands, and which item a job's index stands for. A Plan never changes, so
// actors share it freely.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/actors/internal/expansion"
	"github.com/muster/muster/messages"
)

const defaultKillAfter = 10 * time.Second

// Plan is a valid workflow.
type Plan struct {
	Spec   *messages.Workflow
	Steps  []*Step
	byName map[string]*Step
}

// Step is a valid step.
type Step struct {
	Spec *messages.Step
	// Number is its place in the workflow, from 0.
	Number int
	Name   string
	// Parents must end before it starts, except those that it only follows. Children are the edges the other way.
	Parents, Children []Edge
	From              *Step
	// Gather holds the steps of gather, and then those of gather_any.
	Gather []*Step
	// Follow holds the parents that it follows item by item, and Followers the children that follow it.
	Follow, Followers []*Step
	// Heirs holds the other steps whose [Step.Origin] it is, each after those that it follows.
	Heirs []*Step
	// SurvivorsOf holds groups of ancestors, of which it uses whichever jobs succeeded. It needs a success in each group.
	SurvivorsOf [][]*Step
	// Repeatable says that a retry may change the survivors that it or an ancestor used. Its jobs then run again, even
	// those that succeeded.
	Repeatable bool
	// Read says that another step reads its results.
	Read bool
	// Jobs is zero for a step with late items, which are not known yet.
	Jobs    int64
	Columns []string
	// For a gang, Candidates holds the mappers' candidate and then the master's.
	Candidates []Candidate
	// Class is equal for steps with equal needs.
	Class string
	// Program is equal for steps that run the same thing.
	Program string
	// Check is set if its jobs are checked for reuse before they wait for their needs. It is the step as placement sees
	// it for that purpose, and only that has CheckOf, which leads back.
	Check, CheckOf *Step
	// Path is how long the longest chain of steps that starts with this one is expected to take. A step that
	// follows another counts as just longer than that.
	Path      time.Duration
	Env       []string
	KillAfter time.Duration
	// ExpandedEnv is in the order in which the worker expands it.
	ExpandedEnv []string
	// Files is nil unless its jobs are staged, or have inputs or outputs. Names holds the named outputs that its placeholders can use.
	Files *Files
	Names []Visible

	// scope is nil unless the workflow is staged, or some step of it declares inputs or outputs.
	scope   *fileScope
	outputs []*Output
	sources []source
	// items counts the combinations of the sources' rows.
	items int64
	// origin is nil unless the step follows others. followsOutputs says that a step that it follows, however far up, has outputs.
	origin         *Step
	followsOutputs bool
	// outrunsFailures says that it can start though an ancestor has failed, as under after_any.
	outrunsFailures bool
}

// Edge leads to a parent or a child.
type Edge struct {
	Step *Step
	// Any says that the child runs however the parent ended.
	Any bool
	// ByItem says that each job of the child waits only for its own items, and not for the parent to end.
	ByItem bool
}

// Compile checks a workflow. Its error is a refusal that names the step and field at fault.
func Compile(spec *messages.Workflow) (*Plan, error) { return compileWith(spec, (*Step).compile) }

// compileWith has compileStep work out what follows from each step alone, and then links the steps.
func compileWith(spec *messages.Workflow, compileStep func(*Step) error) (*Plan, error) {
	if err := checkWorkflow(spec); err != nil {
		return nil, err
	}
	p := &Plan{Spec: spec, Steps: make([]*Step, len(spec.Steps)), byName: make(map[string]*Step, len(spec.Steps))}
	scope := newFileScope(spec)
	for number, stepSpec := range spec.Steps {
		step := &Step{Spec: stepSpec, Number: number, Name: nameOf(stepSpec), scope: scope}
		if !step.needsParents() {
			if err := compileStep(step); err != nil {
				return nil, err
			}
		}
		if first := p.byName[step.Name]; first != nil {
			return nil, step.invalid("name", "step %d has this name too; give each step its own", first.Number+1)
		}
		p.Steps[number], p.byName[step.Name] = step, step
	}
	if err := p.link(); err != nil {
		return nil, err
	}
	lastToFirst, err := p.measurePaths()
	if err != nil {
		return nil, err
	}
	for _, step := range slices.Backward(lastToFirst) {
		step.outrunsFailures = slices.ContainsFunc(step.Parents, func(edge Edge) bool { return edge.Any || edge.Step.outrunsFailures })
		if step.needsParents() {
			if err := step.compile(); err != nil {
				return nil, err
			}
		}
		step.linkSurvivors()
		step.planReuseCheck()
	}
	if err := p.checkLimits(); err != nil {
		return nil, err
	}
	return p, p.checkJobs()
}

// needsParents reports whether the step can be compiled only after its parents, and so never from a [Cache]. It takes
// its columns from those that it follows, and the names of outputs from any.
func (s *Step) needsParents() bool {
	return s.Spec != nil && (s.scope != nil || len(s.Spec.Each.GetFollow()) > 0)
}

func (p *Plan) checkJobs() error {
	var jobs int64
	for _, step := range p.Steps {
		jobs += step.Jobs
		if jobs > messages.MaxJobs {
			return step.invalid("each", "the workflow has more than the limit of %d jobs", messages.MaxJobs)
		}
	}
	return nil
}

// Step finds a step by name, or gives nil.
func (p *Plan) Step(name string) *Step { return p.byName[name] }

// Name is the workflow's own name, or else that of its first step.
func (p *Plan) Name() string { return cmp.Or(p.Spec.Name, p.Steps[0].Name) }

// IsFunction reports whether the step runs a Go function.
func (s *Step) IsFunction() bool { return s.Spec.Function != "" }

// HasManyResults reports whether a function's results form a list, with one for each item.
func (s *Step) HasManyResults() bool { return s.Columns != nil && !s.IsGang() }

// TooManyFailed reports whether this many failures among so many jobs stop the step.
func (s *Step) TooManyFailed(failed, jobs int64) bool {
	count, percent := s.Spec.MaxFails, s.Spec.MaxFailsPercent
	return count > 0 && failed >= count || percent > 0 && float64(failed)*100 >= percent*float64(jobs)
}

func (s *Step) compile() error {
	if err := s.checkSettings(); err != nil {
		return err
	}
	if err := s.checkResident(); err != nil {
		return err
	}
	if err := s.compileItems(); err != nil {
		return err
	}
	if err := s.compileItemsPerJob(); err != nil {
		return err
	}
	if err := s.compileOutputs(); err != nil {
		return err
	}
	s.KillAfter = defaultKillAfter
	if s.Spec.KillAfter != nil {
		s.KillAfter = s.Spec.KillAfter.AsDuration()
	}
	for _, name := range slices.Sorted(maps.Keys(s.Spec.Env)) {
		s.Env = append(s.Env, name+"="+s.Spec.Env[name])
	}
	var err error
	if s.ExpandedEnv, err = expansion.Order(s.Spec.ExpandedEnv, s.Spec.Env); err != nil {
		return s.invalid("expanded_env", "%v", err)
	}
	s.Read = s.Read || s.Spec.Capture || s.IsResident()
	if s.IsGang() {
		return s.compileGang()
	}
	return s.compileCandidates("candidates")
}

func (s *Step) invalid(field, format string, args ...any) error {
	refusal := invalid(field, "step %.*q: %s", messages.MaxName, s.Name, fmt.Sprintf(format, args...))
	refusal.Step = int32(s.Number + 1)
	return refusal
}

func invalid(field, format string, args ...any) *messages.Refusal {
	refusal := messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
	refusal.Field = field
	return refusal
}

func nameOf(spec *messages.Step) string { return cmp.Or(spec.GetName(), defaultName(spec)) }

func defaultName(spec *messages.Step) string {
	if spec.GetFunction() != "" {
		return spec.Function
	}
	name := path.Base(program(spec.GetRun(), scriptOf(spec)))
	if name == "." || CheckName(name) != nil || strings.ContainsAny(name, "{}") {
		return "command"
	}
	// A script for sh is named after even a keyword, because the first release stored workflows whose steps go by such names.
	if opensCompound(program(nil, spec.GetBash())) {
		return "command"
	}
	return name
}

var openingKeywords = strings.Fields("! [[ case coproc for function if select time until while")

// opensCompound reports whether the first word of a script is bash's syntax, and so not the name of a program.
func opensCompound(word string) bool {
	return slices.Contains(openingKeywords, word) || strings.HasPrefix(word, "(")
}

func program(run []string, shell string) string {
	if len(run) > 0 {
		return run[0]
	}
	for word := range strings.FieldsSeq(shell) {
		return word
	}
	return ""
}
