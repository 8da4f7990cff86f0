// Package claims keeps two jobs from having one output, within a workflow and among all that are live.
//
// [OfSubmit] checks the jobs of one workflow against each other, and gives a [Claim]. A [Registry] checks claims against each
// other. Both take time in proportion to the number of outputs, and keep only a hash of each path. Paths are compared as
// text, so two that lead to one file through a link are not noticed.
//
// Who has which output is not stored. It follows from the live workflows, so a leader keeps a hash of each path in a map under
// a lock. The goroutine of a submit or a retry expands the paths, and Admission only compares hashes. A new leader works out
// the paths of the workflows that it loaded only when another needs checking against them.
package claims

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// A hash stands for a located path. At the limit of outputs, two paths share one in less than one workflow in a million,
// and that is refused wrongly only until the server restarts.
type hash uint64

var seed = maphash.MakeSeed()

func hashOf(located string) hash { return hash(maphash.String(seed, located)) }

// jobID names a job in few bytes.
type jobID struct{ step, index int32 }

// An entry is a path, and the first job that has it.
type entry struct {
	path hash
	job  jobID
}

// outputSet is the outputs of the steps whose items become known together. It never changes.
type outputSet struct {
	plan *plan.Plan
	// origin is the step with each.from whose items the steps have, or nil for the steps whose items came with the submit.
	origin *plan.Step
	// folders holds every folder above an output. Both lists are in the order of the jobs.
	outputs, folders []entry
}

func (s *outputSet) size() int { return len(s.outputs) + len(s.folders) }

// saltOf gives what a registry mixes into the hashes of a workflow. A staged one has a folder of its own, so its paths
// must not meet those of any other.
func saltOf(p *plan.Plan, workflow int64) hash {
	if !p.Spec.Stage {
		return 0
	}
	return hash(maphash.Comparable(seed, workflow))
}

// salted gives the set as a registry keeps it for a workflow.
func (s *outputSet) salted(workflow int64) *outputSet {
	salt := saltOf(s.plan, workflow)
	if salt == 0 {
		return s
	}
	mix := func(entries []entry) []entry {
		mixed := slices.Clone(entries)
		for i := range mixed {
			mixed[i].path ^= salt
		}
		return mixed
	}
	return &outputSet{plan: s.plan, origin: s.origin, outputs: mix(s.outputs), folders: mix(s.folders)}
}

// jobs reads the jobs of one workflow.
type jobs struct {
	view     records.View
	workflow int64
	plan     *plan.Plan
	items    records.Items
	// salt is that of the entries that are described.
	salt hash
}

func (r *jobs) read(id jobID) (*jobfiles.Job, error) {
	job := &jobfiles.Job{Step: r.plan.Steps[id.step], Index: int64(id.index)}
	var err error
	job.Item, err = r.items.Of(r.view, r.workflow, job.Step, job.Index)
	return job, err
}

// describe names a job, and finds the output for which it has an entry. It leaves out the item and the output if they
// are not committed yet.
func (r *jobs) describe(e entry) party {
	job, err := r.read(e.job)
	if err != nil {
		return party{job: job}
	}
	for _, output := range job.Outputs() {
		for located := jobfiles.Locate(job.Step, output); located != ""; located = jobfiles.Folder(located) {
			if hashOf(located)^r.salt == e.path {
				return party{job: job, output: output}
			}
		}
	}
	return party{job: job}
}

// collectKnown checks the outputs of steps whose items came with the submit. The view is read only for uploads.
func collectKnown(view records.View, p *plan.Plan, wanted func(*plan.Step) bool) (*outputSet, error) {
	steps := slices.DeleteFunc(slices.Clone(p.Steps), func(step *plan.Step) bool { return !wanted(step) })
	c := newCollector(&jobs{view: view, plan: p}, nil)
	return c.collect(steps, func(step *plan.Step) int64 { return step.Jobs })
}

// collectLate does the same for a step with each.from and the steps that share its items, which the view must have.
func collectLate(view records.View, workflow int64, p *plan.Plan, origin *plan.Step) (*outputSet, error) {
	items, err := records.CountLateItems(view, workflow, origin)
	if err != nil {
		return nil, err
	}
	c := newCollector(&jobs{view: view, workflow: workflow, plan: p}, origin)
	return c.collect(append([]*plan.Step{origin}, origin.Heirs...), func(step *plan.Step) int64 { return step.JobsFor(items) })
}

// A collector builds a outputSet. Its maps are dropped afterwards, as they take twice the memory of the lists.
type collector struct {
	set              *outputSet
	jobs             *jobs
	outputs, folders map[hash]jobID
	order            order
}

func newCollector(jobs *jobs, origin *plan.Step) *collector {
	return &collector{set: &outputSet{plan: jobs.plan, origin: origin}, jobs: jobs, folders: map[hash]jobID{}}
}

func (c *collector) collect(steps []*plan.Step, count func(*plan.Step) int64) (*outputSet, error) {
	// Most workflows that are over the limit can be refused without a look at any job.
	var least int64
	for _, step := range steps {
		least += count(step) * int64(len(step.Outputs()))
		if least > messages.MaxOutputs {
			return nil, refuse(step, errTooMany)
		}
	}
	c.outputs = make(map[hash]jobID, least)
	c.set.outputs = make([]entry, 0, least)
	for _, step := range steps {
		if len(step.Outputs()) > 0 {
			if err := c.eachJob(step, count(step), c.addJob); err != nil {
				return nil, err
			}
		}
	}
	for _, step := range steps {
		if len(step.Spec.Inputs) > 0 && (len(c.outputs) > 0 || step.IsStaged()) {
			if err := c.eachJob(step, count(step), c.checkInputs); err != nil {
				return nil, err
			}
		}
	}
	return c.set, nil
}

var errTooMany = fmt.Errorf("the workflow has more than the limit of %d outputs, counting the folders that hold them; "+
	"give each job one folder as its output, or split the work", messages.MaxOutputs)

func (c *collector) eachJob(step *plan.Step, count int64, visit func(jobID, *jobfiles.Job) error) error {
	for index := int64(1); index <= count; index++ {
		id := jobID{int32(step.Number), int32(index)}
		job, err := c.jobs.read(id)
		if err != nil {
			return err
		}
		if err := visit(id, job); err != nil {
			return refuse(step, err)
		}
	}
	return nil
}

func (c *collector) addJob(id jobID, job *jobfiles.Job) error {
	outputs := job.Outputs()
	if err := job.Check(outputs); err != nil {
		if job.Step.HasLateItems() {
			// It fails alone when its turn comes, so that one bad line does not stop the others.
			return nil
		}
		return fmt.Errorf("%s: %w", job, err)
	}
	for _, output := range outputs {
		if kind, other := c.addOutput(id, jobfiles.Locate(job.Step, output)); kind != noClash {
			return clash{kind: kind, mine: party{job, output}, theirs: c.jobs.describe(other)}
		}
		if c.set.size() > messages.MaxOutputs {
			return errTooMany
		}
	}
	return nil
}

func (c *collector) addOutput(id jobID, located string) (clashKind, entry) {
	path := hashOf(located)
	if other, found := c.outputs[path]; found {
		return samePath, entry{path, other}
	}
	if other, found := c.folders[path]; found {
		return holdsTheirs, entry{path, other}
	}
	c.outputs[path] = id
	c.set.outputs = append(c.set.outputs, entry{path, id})
	for folder := jobfiles.Folder(located); folder != ""; folder = jobfiles.Folder(folder) {
		path := hashOf(folder)
		if other, found := c.outputs[path]; found {
			return insideTheirs, entry{path, other}
		}
		if _, known := c.folders[path]; known {
			// So are all the folders above it.
			break
		}
		c.folders[path] = id
		c.set.folders = append(c.set.folders, entry{path, id})
	}
	return noClash, entry{}
}

// checkInputs refuses an input that another job would clear and write before, or while, this one reads it.
func (c *collector) checkInputs(id jobID, job *jobfiles.Job) error {
	// A job with a late item fails alone, when its turn comes.
	if job.Step.IsStaged() && !job.Step.HasLateItems() {
		if err := job.CheckInputsInside(); err != nil {
			return fmt.Errorf("%s: %w", job, err)
		}
	}
	inputs, _ := job.Inputs()
	for _, input := range inputs {
		for located := jobfiles.Locate(job.Step, input); located != ""; located = jobfiles.Folder(located) {
			path := hashOf(located)
			maker, found := c.outputs[path]
			if found && maker != id && !c.order.isAfter(job.Step, c.set.plan.Steps[maker.step]) {
				return errUnordered(job, input, c.jobs.describe(entry{path, maker}))
			}
		}
	}
	return nil
}

func refuse(step *plan.Step, cause error) error {
	refusal := messages.Refuse(messages.Refusal_CODE_INVALID, "%v", cause)
	refusal.Step = int32(step.Number + 1)
	refusal.Field = "outputs"
	if len(step.Outputs()) == 0 {
		refusal.Field = "inputs"
	}
	return refusal
}
