package reuse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Fate is what a run would do with a job.
type Fate int

// The fates of a job.
const (
	Reused Fate = iota
	Runs
	// MayRun is for a job that is up to date, but reads what an earlier job may yet change.
	MayRun
	// Fails is for a job that could not start.
	Fails
	// Unknown stands for all the jobs of a step that cannot be worked out before an earlier step has run.
	Unknown
	fates
)

// Verdict is the fate of one job.
type Verdict struct {
	Job  *wire.Assignment
	Fate Fate
	// Why completes "it will run, because", "it may run, if", "it will fail, because" or "it is known once".
	Why    string
	Inputs []string
}

// forecast goes through a workflow as a run would, supposing that every job succeeds.
type forecast struct {
	keeper *files.Keeper
	steps  map[string]*stepForecast
	// pending holds the outputs of the jobs that are not sure to be reused, and holders the folders above them.
	pending, holders map[string]bool
}

type stepForecast struct {
	spec *messages.Step
	// unsettled says that some job is not sure to be reused. Until then, made is the sum of the jobs' outputs and results
	// what they printed.
	unsettled bool
	made      []byte
	results   [][]byte
	// awaited names the step that must run before this one's jobs are known.
	awaited string
	// stdin is what the step gathers, once that has been joined.
	stdin []byte
}

// Forecast hands tell the fate of each job of a valid workflow, in an order in which they could run.
func Forecast(ctx context.Context, workflow *messages.Workflow, tell func(Verdict) error) error {
	workflow = parentsFirst(workflow)
	f := &forecast{keeper: files.NewReadOnly(), steps: map[string]*stepForecast{}, pending: map[string]bool{}, holders: map[string]bool{}}
	for _, step := range workflow.Steps {
		f.steps[step.Name] = &stepForecast{spec: step, made: wire.AddMade(nil, nil)}
	}
	told := map[string]bool{}
	for {
		err := f.pass(ctx, workflow, told, tell)
		if !errors.Is(err, errMoreItems) {
			return err
		}
	}
}

// errMoreItems ends a pass once a step has been given its items, since the workflow must then be previewed anew.
var errMoreItems = errors.New("a step has got its items")

// pass judges the steps that are not in told, and adds them to it.
func (f *forecast) pass(ctx context.Context, workflow *messages.Workflow, told map[string]bool, tell func(Verdict) error) error {
	jobs, err := actors.Preview(workflow)
	if err != nil {
		return err
	}
	current := ""
	for job := range jobs {
		if told[job.Step] && job.Step != current {
			continue
		}
		// The one step of a command line has no name until it is previewed.
		step := cmp.Or(f.steps[job.Step], f.steps[""])
		if source := f.steps[step.spec.Each.GetFrom()]; job.Index == 0 && source != nil && !source.unsettled {
			giveItems(workflow, source)
			return errMoreItems
		}
		current = job.Step
		told[current] = true
		verdict := f.judge(ctx, step, job)
		if verdict.Fate != Reused {
			step.unsettled = true
			f.addPending(job)
		}
		if err := cmp.Or(ctx.Err(), tell(verdict)); err != nil {
			return err
		}
	}
	return nil
}

// giveItems gives the lines that a step printed to all the steps that take their items from it.
func giveItems(workflow *messages.Workflow, source *stepForecast) {
	var items []string
	for _, result := range source.results {
		for line := range wire.Lines(result) {
			items = append(items, string(line))
		}
	}
	for _, step := range workflow.Steps {
		if step.Each.GetFrom() == source.spec.Name {
			setItems(step, items)
		}
	}
}

func (f *forecast) judge(ctx context.Context, step *stepForecast, job *wire.Assignment) Verdict {
	switch {
	case job.Index == 0:
		step.awaited = f.awaitedBy(step.spec)
		return Verdict{Job: job, Fate: Unknown, Why: fmt.Sprintf("step %q has run", step.awaited)}
	case job.Files == nil:
		return Verdict{Job: job, Fate: Runs, Why: "it has no outputs"}
	}
	doubt := f.fillIn(step, job)
	found, err := f.keeper.Foresee(ctx, job, files.Pending{Path: f.isPending, Stdin: f.firstUnsettled(gathered(step.spec)) != ""})
	if err != nil {
		return Verdict{Job: job, Fate: Fails, Why: err.Error()}
	}
	verdict := Verdict{Job: job, Fate: MayRun, Inputs: found.Inputs}
	switch {
	case found.Missing != nil && found.Awaited == "" && doubt == "":
		verdict.Fate, verdict.Why = Fails, found.Missing.Error()
	case found.Missing != nil && found.Why != "":
		verdict.Fate, verdict.Why = Runs, fmt.Sprintf("%s; but for now %v", found.Why, found.Missing)
	case found.Missing != nil:
		verdict.Why = fmt.Sprintf("an earlier job puts this right: %v", found.Missing)
	case found.Why != "":
		verdict.Fate, verdict.Why = Runs, found.Why
	case found.Awaited != "":
		verdict.Why = found.Awaited + " comes out different"
	case doubt != "":
		verdict.Why = doubt
	default:
		verdict.Fate = Reused
		step.add(found.Reuse)
	}
	return verdict
}

func (s *stepForecast) add(result *wire.Result) {
	s.made = wire.AddMade(s.made, result.Made)
	if _, text, err := wire.UnpackValue(result.Value); err != nil {
		s.unsettled = true
	} else if len(text) > 0 {
		s.results = append(s.results, text)
	}
}

func gathered(step *messages.Step) []string { return slices.Concat(step.Gather, step.GatherAny) }

// fillIn gives a job what is known of the steps before it. If those may yet change what it is given, other than through
// the files that it is known to read, it says how.
func (f *forecast) fillIn(step *stepForecast, job *wire.Assignment) (doubt string) {
	upstream := make([]*wire.Files_Upstream, len(job.Files.Upstream))
	for i, parent := range job.Files.Upstream {
		upstream[i] = &wire.Files_Upstream{Step: parent.Step}
		if f.steps[parent.Step].unsettled {
			doubt = cmp.Or(doubt, fmt.Sprintf("the outputs of step %q come out different", parent.Step))
		} else {
			upstream[i].Made = f.steps[parent.Step].made
		}
	}
	job.Files.Upstream = upstream
	if name := f.firstUnsettled(gathered(step.spec)); name != "" {
		return cmp.Or(doubt, fmt.Sprintf("step %q prints something else", name))
	}
	job.Input = f.stdinOf(step)
	for _, name := range parentsOf(step.spec) {
		if parent := f.steps[name]; parent.unsettled && len(parent.spec.Outputs) == 0 {
			return cmp.Or(doubt, fmt.Sprintf("step %q changes its inputs", name))
		}
	}
	return doubt
}

func (f *forecast) stdinOf(step *stepForecast) []byte {
	if step.stdin == nil && len(gathered(step.spec)) > 0 {
		step.stdin = []byte{byte(wire.ValueBytes)}
		for _, name := range gathered(step.spec) {
			for _, result := range f.steps[name].results {
				step.stdin = append(step.stdin, result...)
			}
		}
	}
	return step.stdin
}

func (f *forecast) firstUnsettled(names []string) string {
	if at := slices.IndexFunc(names, func(name string) bool { return f.steps[name].unsettled }); at >= 0 {
		return names[at]
	}
	return ""
}

func (f *forecast) awaitedBy(step *messages.Step) string {
	awaited := step.Each.GetFrom()
	for _, name := range parentsOf(step) {
		awaited = cmp.Or(awaited, f.steps[name].awaited)
	}
	return awaited
}

func (f *forecast) addPending(job *wire.Assignment) {
	for _, path := range outputsOf(job) {
		f.pending[path] = true
		for folder := filepath.Dir(path); !f.holders[folder]; folder = filepath.Dir(folder) {
			f.holders[folder] = true
		}
	}
}

func (f *forecast) isPending(path string) bool {
	if f.holders[path] {
		return true
	}
	for !f.pending[path] {
		above := filepath.Dir(path)
		if above == path {
			return false
		}
		path = above
	}
	return true
}
