package plan

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/lifetime"
	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// These bounds keep sums of needs far from overflowing.
const (
	maxCount  = 1e6
	maxMemory = 1 << 56
)

// Candidate is one way to run a step.
type Candidate struct {
	Need Need
	// Command is nil for a function.
	Command *template.Command
	// Typed is the command with no placeholder filled in.
	Typed []string
}

// Need is what a job asks of a worker, in whole numbers.
type Need struct {
	// Resources has no GPU ids, because placement chooses which GPUs a job gets.
	Resources *messages.Resources
	// FewerCPUs says that nobody asked for the cores in Resources, so a worker that has less gives all that it has.
	FewerCPUs bool
	Where     []Label
	// Ladder is nil unless the memory is a limit. It holds all the sizes that a job may be given, of which Resources has one.
	Ladder []int64
	// Function is empty for a command.
	Function string
	// Features must all have been announced by the worker.
	Features []string
	// Time is how long a worker with a time limit must have left. It is the same for all the candidates of a step.
	Time time.Duration
	// Barred is nil in a plan. Placement sets it in its own copy, to keep a job from the workers that could not start it.
	Barred func(*messages.WorkerInfo) bool
}

// On gives what a job with this need takes of a worker. The caller must not change it.
func (n *Need) On(worker *messages.WorkerInfo) *messages.Resources {
	has := worker.GetCapacity().GetMilliCpus()
	if !n.FewerCPUs || has == 0 || has >= n.Resources.MilliCpus {
		return n.Resources
	}
	return &messages.Resources{MilliCpus: has, Memory: n.Resources.Memory, MilliGpus: n.Resources.MilliGpus}
}

// Kind is the same for steps that the same workers can run. Class alone leaves out the workers' time limits.
type Kind struct {
	Class string
	Time  time.Duration
}

// Kind gives the step's kind.
func (s *Step) Kind() Kind { return Kind{s.Class, s.Candidates[0].Need.Time} }

// Label is a key and its value.
type Label struct{ Key, Value string }

// Override returns base, overridden by the fields that are set in over. The labels of both are merged. A new size of memory
// comes with its own ladder, or with none.
func Override(base, over *messages.Needs) *messages.Needs {
	merged := &messages.Needs{}
	proto.Merge(merged, base)
	if over != nil && (over.Memory != nil || len(over.MemoryLadder) > 0) {
		merged.MemoryLadder = nil
	}
	proto.Merge(merged, over)
	return merged
}

// candidatesOf lists a step's candidates. A nil entry stands for the step itself, with nothing overridden.
func candidatesOf(step *messages.Step) []*messages.Candidate {
	switch {
	case step.GetGang() != nil:
		return []*messages.Candidate{nil, step.Gang.Master}
	case len(step.GetCandidates()) == 0:
		return []*messages.Candidate{nil}
	}
	return step.Candidates
}

// compileCandidates compiles each of the step's candidates. An error in a candidate that is not nil is reported against
// the field given in named.
func (s *Step) compileCandidates(named string) error {
	candidates := candidatesOf(s.Spec)
	if len(candidates) > messages.MaxCandidates {
		return s.invalid("candidates", "%d candidates is over the limit of %d", len(candidates), messages.MaxCandidates)
	}
	for _, spec := range candidates {
		needs := Override(s.Spec.Needs, spec.GetNeeds())
		need, field, err := compileNeed(needs)
		if err == nil {
			need.Ladder, field, err = s.compileLadder(needs)
		}
		var candidate Candidate
		if err == nil {
			candidate, field, err = s.compileCommand(spec)
		}
		if err != nil {
			if spec != nil {
				field = named
			}
			return s.invalid(field, "%v", err)
		}
		need.Function = s.Spec.Function
		need.Time = lifetime.Needed(s.Spec.Estimate.AsDuration(), s.Spec.KillAfter.AsDuration())
		candidate.Need = need
		s.Candidates = append(s.Candidates, candidate)
	}
	if err := s.compileFiles(); err != nil {
		return err
	}
	features := s.featuresOnWorker()
	for i := range s.Candidates {
		need := &s.Candidates[i].Need
		need.Features = features
		r := need.Resources
		s.Class += fmt.Sprintf("%d %t %d %d %q %q %q;", r.MilliCpus, need.FewerCPUs, r.Memory, r.MilliGpus, need.Where, need.Function, need.Features)
	}
	return nil
}

// featuresOnWorker also counts the files that a step does not declare, but takes from others.
func (s *Step) featuresOnWorker() []string {
	features := feature.NeededOnWorker(s.Spec)
	if s.Files != nil && !slices.Contains(features, feature.Files) {
		features = append(features, feature.Files)
	}
	if s.IsStaged() {
		features = append(features, feature.Stage)
	}
	return features
}

func (s *Step) compileCommand(candidate *messages.Candidate) (compiled Candidate, field string, err error) {
	run, shell, bash := s.Spec.Run, s.Spec.Shell, s.Spec.Bash
	if len(candidate.GetRun()) > 0 || scriptOf(candidate) != "" {
		run, shell, bash = candidate.Run, candidate.Shell, candidate.Bash
	}
	script := shell + bash
	s.Program = s.Spec.Function + program(run, script)
	text := script + strings.Join(run, " ")
	switch {
	case bash != "":
		field = "bash"
	case shell != "":
		field = "shell"
	default:
		field = "run"
	}
	items := s.templateItems()
	items.Resident = s.IsResident()
	switch {
	case s.IsFunction() && text != "", len(run) > 0 && script != "", shell != "" && bash != "":
		err = errors.New("give only one of run, shell, bash and function")
	case s.IsFunction():
	case s.Program == "":
		err = errors.New("there is no command; give run, bash or shell")
	case len(text) > messages.MaxCommand:
		err = fmt.Errorf("the command is over the limit of %d MiB", messages.MaxCommand>>20)
	case strings.ContainsRune(text, 0):
		err = errors.New("the command holds a NUL byte, which no program can be given")
	case bash != "":
		compiled.Typed = template.BashArgs(bash)
		compiled.Command, err = template.Bash(bash, items)
	case shell != "":
		compiled.Typed = []string{"sh", "-c", shell}
		compiled.Command, err = template.Shell(shell, items)
	default:
		compiled.Typed = run
		compiled.Command, err = template.Args(run, items)
	}
	return compiled, field, err
}

// scripted is a step or a candidate.
type scripted interface {
	GetShell() string
	GetBash() string
}

// scriptOf gives the script, for whichever shell it is.
func scriptOf(command scripted) string { return command.GetShell() + command.GetBash() }

func compileNeed(needs *messages.Needs) (need Need, field string, err error) {
	cpus, gpus := 1.0, needs.GetGpus()
	if needs.Cpus != nil {
		cpus = *needs.Cpus
	}
	switch {
	case !(cpus >= 0 && cpus <= maxCount):
		return need, "cpus", fmt.Errorf("cpus is %v; it must be from 0 to a million", cpus)
	case !(gpus >= 0 && gpus <= maxCount) || gpus > 1 && gpus != math.Trunc(gpus):
		return need, "gpus", fmt.Errorf("gpus is %v; it must be a whole number, or a fraction of one GPU", gpus)
	case needs.GetMemory() < 0 || needs.GetMemory() > maxMemory:
		return need, "memory", fmt.Errorf("memory is %d bytes, which no machine has", needs.GetMemory())
	}
	need.Resources = &messages.Resources{MilliCpus: thousandths(cpus), Memory: needs.GetMemory(), MilliGpus: thousandths(gpus)}
	need.FewerCPUs = needs.Cpus == nil
	for _, key := range slices.Sorted(maps.Keys(needs.Where)) {
		if err := errors.Join(CheckName(key), CheckName(needs.Where[key])); err != nil {
			return need, "where", fmt.Errorf("a label %w", err)
		}
		need.Where = append(need.Where, Label{key, needs.Where[key]})
	}
	return need, "", nil
}

// thousandths converts an amount to thousandths. It rounds down, so that six jobs that each need a sixth fit in one,
// but never rounds a nonzero amount to zero.
func thousandths(amount float64) int64 {
	if amount == 0 {
		return 0
	}
	return max(1, int64(amount*1000+1e-6))
}
