package staging

import (
	"slices"
	"sort"
	"strings"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages/wire"
)

// Who makes which path is not stored, because it follows from the plan and the items. So it is known for jobs that have
// failed or have yet to run too.

// jobID names a job in few bytes.
type jobID struct{ step, index int32 }

// declaration is a declared output of one job.
type declaration struct {
	// prefix is the located path and a slash. No output lies in another, so in the order of these, the only output that
	// can hold a path is the last one that is not after it.
	prefix string
	job    jobID
	folder bool
}

func (d declaration) located() string { return d.prefix[:len(d.prefix)-1] }

// declarations is the outputs of the steps whose items become known together. It never changes.
type declarations struct {
	key  declaredKey
	list []declaration
	// absolute holds the steps of which a job has an output at an absolute path.
	absolute map[*plan.Step]bool
}

func (d *declarations) withPrefix(prefix string) []declaration {
	return withPrefix(d.list, func(output declaration) string { return output.prefix }, prefix)
}

// declared is outputs of a workflow.
type declared []*declarations

// holding finds the output that is a path, or a folder above it.
func (all declared) holding(located string) (output declaration, found bool) {
	prefix := located + "/"
	for _, d := range all {
		after := sort.Search(len(d.list), func(i int) bool { return d.list[i].prefix > prefix })
		if after > 0 && strings.HasPrefix(prefix, d.list[after-1].prefix) {
			return d.list[after-1], true
		}
	}
	return declaration{}, false
}

// anyWithin reports whether an output is at a path, or in a folder there.
func (all declared) anyWithin(located string) bool {
	return slices.ContainsFunc(all, func(d *declarations) bool { return len(d.withPrefix(asFolder(located))) > 0 })
}

// displaces reports whether an entry of the snapshot is where outputs go, so that it may be left from an earlier run.
func (all declared) displaces(name string) bool {
	_, held := all.holding(strings.TrimSuffix(name, "/"))
	return held || !wire.IsFolder(name) && all.anyWithin(name)
}

// declared gives the outputs that were known at the submit, and those of the wanted steps with each.from that have their items.
func (w *workflow) declared(wanted func(origin *plan.Step) bool) (declared, error) {
	first, err := w.declare(declaredKey{origin: atSubmit}, func() ([]*plan.Step, int64, error) {
		return slices.DeleteFunc(slices.Clone(w.plan.Steps), (*plan.Step).HasLateItems), 0, nil
	})
	if err != nil {
		return nil, err
	}
	all := declared{first}
	for _, origin := range w.lateOrigins {
		if !wanted(origin) {
			continue
		}
		record, err := w.recordOf(origin)
		if err != nil {
			return nil, err
		}
		if !record.GetExpanded() {
			continue
		}
		late, err := w.declare(declaredKey{origin.Number, record.RedoneIn}, func() ([]*plan.Step, int64, error) {
			items, err := records.CountLateItems(w.view, w.id, origin)
			return append([]*plan.Step{origin}, origin.Heirs...), items, err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, late)
	}
	return all, nil
}

// declare gives the outputs of some steps. Unless they are kept, it calls find for the steps and their number of late items.
func (w *workflow) declare(key declaredKey, find func() (steps []*plan.Step, lateItems int64, err error)) (*declarations, error) {
	return share(w, key, func() (*declarations, int, error) {
		steps, lateItems, err := find()
		d := &declarations{key: key, absolute: map[*plan.Step]bool{}}
		for i := 0; i < len(steps) && err == nil; i++ {
			if step := steps[i]; len(step.Outputs()) > 0 {
				err = w.declareStep(d, step, max(step.Jobs, step.JobsFor(lateItems)))
			}
		}
		slices.SortFunc(d.list, func(a, b declaration) int { return strings.Compare(a.prefix, b.prefix) })
		weight := 0
		for _, output := range d.list {
			const entry = 40
			weight += entry + len(output.prefix)
		}
		return d, weight, err
	})
}

func (w *workflow) declareStep(d *declarations, step *plan.Step, jobs int64) error {
	for index := int64(1); index <= jobs; index++ {
		job, err := w.job(step, index)
		if err != nil {
			return err
		}
		outputs := job.Outputs()
		// Such a job fails before it starts, and has no claim to its paths.
		if step.HasLateItems() && job.Check(outputs) != nil {
			continue
		}
		for _, output := range outputs {
			if plan.IsAbsolute(output) {
				d.absolute[step] = true
				continue
			}
			d.list = append(d.list, declaration{jobfiles.Locate(step, output) + "/", jobID{int32(step.Number), int32(index)}, wire.IsFolder(output)})
		}
	}
	return nil
}

func (w *workflow) job(step *plan.Step, index int64) (*jobfiles.Job, error) {
	item, err := w.items.Of(w.view, w.id, step, index)
	return &jobfiles.Job{Step: step, Index: index, Item: item}, err
}
