package placement

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// An index is a search tree of classes, in which similar needs are neighbours. Each node sums up its subtree, so a
// search passes over a whole subtree when even its least need does not fit, or when its best job is no better than one
// already found. The tree is a treap: random priorities keep it balanced.
type index struct{ root *class }

// node is a class's place in its index.
type node struct {
	parent, left, right *class
	priority            uint64
	// traits is what all the candidates of the class ask of a worker, apart from resources.
	traits plan.Need
	// own covers the candidates of this class, and bounds those of its whole subtree.
	own, bounds bounds
	// first and last are the ends of the subtree.
	first, last *class
	// The summary changes with every placement, so it is worked out only when it is read. If a node's is stale, so are
	// those of its ancestors.
	stale bool
	summary
}

// bounds encloses some needs: each asks for at least least and at most most, of every resource.
type bounds struct {
	least, most messages.Resources
	// alone says that one of them needs a worker to itself.
	alone bool
	// fewerCPUs says that one of them makes do with fewer cores than least has, on a worker that has no more.
	fewerCPUs bool
	// time is the least time that a worker must have left for one of them.
	time time.Duration
}

// summary describes the jobs at the tops of the classes of a subtree.
type summary struct {
	best *entry
	// shortest is the least of their estimates.
	shortest time.Duration
	// patient says that one of the classes can still earn grievance, and eldest is the oldest of those that have earned
	// a hold and have none.
	patient bool
	eldest  *class
}

const noEstimate time.Duration = math.MaxInt64

func (b *bounds) reset() {
	b.least.MilliCpus, b.least.Memory, b.least.MilliGpus = math.MaxInt64, math.MaxInt64, math.MaxInt64
	b.most.MilliCpus, b.most.Memory, b.most.MilliGpus = 0, 0, 0
	b.alone = false
	b.fewerCPUs = false
	b.time = math.MaxInt64
}

func (b *bounds) widen(least, most *messages.Resources, alone bool) {
	b.least.MilliCpus = min(b.least.MilliCpus, least.MilliCpus)
	b.least.Memory = min(b.least.Memory, least.Memory)
	b.least.MilliGpus = min(b.least.MilliGpus, least.MilliGpus)
	b.most.MilliCpus = max(b.most.MilliCpus, most.MilliCpus)
	b.most.Memory = max(b.most.Memory, most.Memory)
	b.most.MilliGpus = max(b.most.MilliGpus, most.MilliGpus)
	b.alone = b.alone || alone
}

func (b *bounds) include(other *bounds) {
	b.widen(&other.least, &other.most, other.alone)
	b.fewerCPUs = b.fewerCPUs || other.fewerCPUs
	b.time = min(b.time, other.time)
}

func (x *index) add(c *class) {
	first := c.candidates[0].Need
	c.traits = plan.Need{Function: first.Function, Features: first.Features, Where: first.Where}
	c.own.reset()
	c.own.time = c.time
	for _, candidate := range c.candidates {
		c.own.widen(candidate.Need.Resources, candidate.Need.Resources, c.alone)
		c.own.fewerCPUs = c.own.fewerCPUs || candidate.Need.FewerCPUs
		if !slices.Equal(candidate.Need.Where, first.Where) {
			c.traits.Where = nil
		}
	}
	// The pool's own source of randomness is left alone, so that the tree's shape has no effect on any choice.
	c.priority = rand.NewPCG(c.serial, 0).Uint64()
	before, after := split(x.root, c)
	x.setRoot(merge(merge(before, c.link(nil, nil)), after))
}

func (x *index) remove(c *class) {
	x.setRoot(cut(x.root, c))
	c.node = node{}
}

func (x *index) setRoot(root *class) {
	x.root = root
	if root != nil {
		root.parent = nil
	}
}

// precedes is the order of the tree.
func (c *class) precedes(other *class) bool {
	compareLabels := func(a, b plan.Label) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value)) }
	return cmp.Or(
		slices.CompareFunc(c.traits.Where, other.traits.Where, compareLabels),
		cmp.Compare(c.traits.Function, other.traits.Function),
		slices.Compare(c.traits.Features, other.traits.Features),
		cmp.Compare(c.own.least.MilliGpus, other.own.least.MilliGpus),
		cmp.Compare(c.own.least.MilliCpus, other.own.least.MilliCpus),
		cmp.Compare(c.own.least.Memory, other.own.least.Memory),
		cmp.Compare(c.time, other.time),
		cmp.Compare(c.serial, other.serial),
	) < 0
}

// split divides a tree into the classes that precede at, and the others.
func split(tree, at *class) (before, after *class) {
	if tree == nil {
		return nil, nil
	}
	if tree.precedes(at) {
		before, after = split(tree.right, at)
		return tree.link(tree.left, before), after
	}
	before, after = split(tree.left, at)
	return before, tree.link(after, tree.right)
}

// merge joins two trees, of which the first precedes the second.
func merge(before, after *class) *class {
	switch {
	case before == nil || after == nil:
		return cmp.Or(before, after)
	case before.priority > after.priority:
		return before.link(before.left, merge(before.right, after))
	}
	return after.link(merge(before, after.left), after.right)
}

// cut returns a tree without one of its classes.
func cut(tree, c *class) *class {
	switch {
	case tree == c:
		return merge(c.left, c.right)
	case c.precedes(tree):
		return tree.link(cut(tree.left, c), tree.right)
	}
	return tree.link(tree.left, cut(tree.right, c))
}

// link gives a class its children, and returns it.
func (c *class) link(left, right *class) *class {
	c.left, c.right = left, right
	c.first, c.last = c, c
	c.stale = true
	c.bounds.reset()
	c.bounds.include(&c.own)
	if left != nil {
		left.parent = c
		c.first = left.first
		c.bounds.include(&left.bounds)
	}
	if right != nil {
		right.parent = c
		c.last = right.last
		c.bounds.include(&right.bounds)
	}
	return c
}

// invalidate must be called when the job at the top of the class, that job's rank, or the class's hold has changed.
func (c *class) invalidate() {
	for ; c != nil && !c.stale; c = c.parent {
		c.stale = true
	}
}

// summed brings the summaries of a tree up to date, and returns it.
func (c *class) summed() *class {
	if c == nil || !c.stale {
		return c
	}
	c.stale = false
	top := c.top()
	c.summary = summary{best: top, shortest: top.estimate(), patient: c.hold.patient()}
	if c.hold.overdue() {
		c.eldest = c
	}
	for _, child := range [...]*class{c.left.summed(), c.right.summed()} {
		if child == nil {
			continue
		}
		if child.best.outranks(c.best) {
			c.best = child.best
		}
		if child.eldest.olderThan(c.eldest) {
			c.eldest = child.eldest
		}
		c.shortest = min(c.shortest, child.shortest)
		c.patient = c.patient || child.patient
	}
	return c
}

// olderThan takes nil for no class, which is older than none.
func (c *class) olderThan(other *class) bool {
	return c != nil && (other == nil || c.serial < other.serial)
}

// mayRunOneOf reports false only if no class of the tree fits on the worker while taken is in use.
func (w *worker) mayRunOneOf(tree *class, taken *Usage) bool {
	least := plan.Need{Resources: &tree.bounds.least, FewerCPUs: tree.bounds.fewerCPUs}
	return w.Info != nil && taken.hasRoom(w.Info, least.On(w.Info)) && w.hasTimeFor(tree.bounds.time) &&
		w.mayHaveTraitsBetween(&tree.first.traits, &tree.last.traits)
}

// mayHaveTraitsBetween tests what must be true of all the traits that sort from first to last: they begin as both of
// those do, and where those first differ they lie between them.
func (w *worker) mayHaveTraitsBetween(first, last *plan.Need) bool {
	for i, low := range first.Where {
		high := last.Where[i]
		if low.Key != high.Key {
			return true
		}
		value, has := w.Info.Labels[low.Key]
		if !has || value < low.Value || value > high.Value {
			return false
		}
		if low.Value != high.Value {
			return true
		}
	}
	if len(first.Where) != len(last.Where) || first.Function != last.Function {
		return true
	}
	return w.able(first) && (!slices.Equal(first.Features, last.Features) || w.hasFeatures(first))
}

// hasRoomForOneOf reports whether a class of the tree fits on the worker now.
func (w *worker) hasRoomForOneOf(tree *class) bool {
	if tree == nil || !w.mayRunOneOf(tree, &w.used) {
		return false
	}
	return w.roomFor(tree) >= 0 || w.hasRoomForOneOf(tree.left) || w.hasRoomForOneOf(tree.right)
}
