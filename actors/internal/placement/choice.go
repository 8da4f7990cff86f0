package placement

import (
	"slices"
	"time"
)

// choice is the second tier of placement, which picks the best job that can run on a worker.
type choice struct {
	pool   *Pool
	now    time.Time
	worker *worker
	// others holds the workers that the same pass may still give a job.
	others []*worker

	// entry is the best job found so far, or nil, and candidate says how it would run.
	entry     *entry
	candidate int
	// deferred says that a job which failed on this worker was passed over in favour of another worker. That one may
	// yet take something else, so this worker must be considered again.
	deferred bool
}

func (p *Pool) choose(now time.Time, w *worker, others []*worker) choice {
	p.parkSaturated()
	ch := choice{pool: p, now: now, worker: w, others: others}
	if !p.available(w) || w.alone > 0 {
		return ch
	}
	if held := w.held; held != nil && held.queued() && ch.try(held) {
		return ch
	}
	for _, x := range p.indexes {
		ch.search(x.root.summed())
	}
	if len(w.idlePrograms) > 0 {
		ch.respectTurns(w.idlePrograms)
	}
	return ch
}

func (ch *choice) search(tree *class) {
	if tree == nil || !ch.improvedBy(tree.best) {
		return
	}
	best := tree.best.lane.class
	if ch.try(best) || tree.first == tree.last || !ch.mayTakeOneOf(tree) {
		return
	}
	if tree != best && ch.improvedBy(tree.top()) {
		ch.try(tree)
	}
	first, second := tree.left, tree.right
	if first != nil && second != nil && second.best.outranks(first.best) {
		first, second = second, first
	}
	ch.search(first)
	ch.search(second)
}

func (ch *choice) improvedBy(e *entry) bool { return ch.entry == nil || e.outranks(ch.entry) }

func (ch *choice) mayTakeOneOf(tree *class) bool {
	w := ch.worker
	return w.mayRunOneOf(tree, &w.used) && !w.delays(ch.now, tree.shortest, &tree.bounds.least)
}

// try chooses the job at the top of a class, if it may run on the worker.
func (ch *choice) try(c *class) bool {
	w := ch.worker
	candidate := w.admits(ch.now, c)
	if candidate < 0 {
		return false
	}
	if c.avoid == w.name && c != w.held && ch.betterElsewhere(c) {
		ch.deferred = true
		return false
	}
	ch.entry, ch.candidate = c.top(), candidate
	return true
}

// admits is roomFor, except that it gives -1 for a job that would delay another for which the worker is held.
func (w *worker) admits(now time.Time, c *class) int {
	candidate := w.roomFor(c)
	if candidate >= 0 && w.held != nil && w.held != c && w.delays(now, c.top().estimate(), c.candidates[candidate].Need.On(w.Info)) {
		return -1
	}
	return candidate
}

// betterElsewhere reports whether a job that is tried again should avoid this worker, on which it failed. It should if
// another worker has room now, or if this one is still losing health for its failures and a worker without recent
// failures will have room.
func (ch *choice) betterElsewhere(c *class) bool {
	p, w := ch.pool, ch.worker
	if w.health.streak > 0 && w.health.level() < 1 && slices.ContainsFunc(p.roster, func(other *worker) bool {
		return other != w && other.open() && other.health.streak == 0 && other.couldRun(c.candidates)
	}) {
		return true
	}
	return slices.ContainsFunc(ch.others, func(other *worker) bool {
		return other != w && p.available(other) && other.admits(ch.now, c) >= 0
	})
}
