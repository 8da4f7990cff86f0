package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/messages"
)

// overtaking is a job that is about to take resources on a worker. It passes over the waiting classes that need them.
type overtaking struct {
	pool   *Pool
	worker *worker
	entry  *entry
	taken  *messages.Resources
	// earned collects the classes whose grievance reaches the threshold.
	earned []*class
}

// notePassedOver adds to the grievance of each waiting class that needs the resources that e is about to take on w, and
// holds workers for those that have earned it, the oldest first.
//
// A class is visited only until it has earned a hold, so it costs at most holdThreshold visits for each of its jobs,
// however many classes wait. If no worker can be held for it then, it gets one when it is passed over on a worker that
// can.
func (p *Pool) notePassedOver(now time.Time, w *worker, e *entry, taken *messages.Resources) {
	if len(p.classes) == 1 && e.lane != nil {
		return
	}
	o := overtaking{pool: p, worker: w, entry: e, taken: taken}
	for _, x := range p.indexes {
		o.addGrievance(x.root.summed())
	}
	for w.held == nil && p.reliable(w) {
		var eldest *class
		for _, x := range p.indexes {
			eldest = o.eldestOverdue(x.root.summed(), eldest)
		}
		if eldest == nil {
			break
		}
		p.holdNearest(now, eldest)
	}
	slices.SortFunc(o.earned, func(a, b *class) int { return cmp.Compare(a.serial, b.serial) })
	for _, c := range o.earned {
		if c.hold.overdue() {
			p.holdNearest(now, c)
		}
	}
}

func (o *overtaking) addGrievance(tree *class) {
	if tree == nil || !tree.patient {
		return
	}
	// If the best job earns nothing, the others earn nothing either, unless they may belong to other workflows.
	mixed := tree.owner == nil && !o.pool.settings.FIFO
	if !mixed && o.points(tree.best) == 0 || !o.mayPassOneOf(tree) {
		return
	}
	if points := o.points(tree.top()); points > 0 && tree.hold.patient() && o.passes(tree) {
		tree.hold.grievance += points
		if tree.hold.overdue() {
			tree.invalidate()
			o.earned = append(o.earned, tree)
		}
	}
	o.addGrievance(tree.left)
	o.addGrievance(tree.right)
}

// eldestOverdue returns the oldest class of the tree that is passed over and has earned a hold, or found if that is
// older.
func (o *overtaking) eldestOverdue(tree, found *class) *class {
	if tree == nil || !tree.eldest.olderThan(found) || !o.mayPassOneOf(tree) {
		return found
	}
	if o.passes(tree.eldest) {
		return tree.eldest
	}
	if tree.hold.overdue() && tree.olderThan(found) && o.passes(tree) {
		found = tree
	}
	return o.eldestOverdue(tree.right, o.eldestOverdue(tree.left, found))
}

// points is the grievance that a waiting job earns by being passed over.
func (o *overtaking) points(waiting *entry) int {
	sameFlow := waiting.step.flow == o.entry.step.flow
	switch {
	case sameFlow && urgency(waiting.Step, o.entry.Step) <= 0, waiting.outranks(o.entry):
		return passedOver
	case !sameFlow && !o.pool.settings.FIFO:
		return 1
	}
	return 0
}

// passes reports whether the class has no room on the worker, and would have it sooner if the resources stayed free.
func (o *overtaking) passes(c *class) bool {
	w := o.worker
	if o.entry.lane != nil && c == o.entry.lane.class || w.roomFor(c) >= 0 || w.keepsApart(c) {
		return false
	}
	ever := w.fit(c.candidates, &Usage{})
	return ever >= 0 && (c.alone || w.competes(c.candidates[ever].Need.On(w.Info), o.taken))
}

// mayPassOneOf reports false only if passes would for every class of the tree.
func (o *overtaking) mayPassOneOf(tree *class) bool {
	w, least, most := o.worker, &tree.bounds.least, &tree.bounds.most
	switch {
	case !w.mayRunOneOf(tree, &Usage{}):
		return false
	case tree.bounds.alone:
		return true
	case w.used.hasRoom(w.Info, most):
		return false
	case most.MilliGpus > 0 && o.taken.MilliGpus > 0:
		return true
	}
	// The need with the strongest claim on cores and memory asks for the most of them, and for the fewest GPUs.
	return w.competes(&messages.Resources{MilliCpus: most.MilliCpus, Memory: most.Memory, MilliGpus: least.MilliGpus}, o.taken)
}
