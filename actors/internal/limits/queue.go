package limits

import (
	"slices"

	"github.com/muster/muster/actors/internal/ranking"
)

// When a gate has room it opens the best line of a queue, as a scout. If no worker has room for that one's job, none has for the
// others of its queue. Every job may have needs of its own, though, so a gate has scouts out for only fewScouts queues at first,
// and doubles their number with each tick for which it still has room.
const fewScouts = 16

// queue holds the lines that wait at one gate and need the same of a worker.
type queue struct {
	gate  *gate
	needs string
	lines ranking.Heap[*Line]
	// While scouted is set it is in its gate's list of that name, and otherwise at this place in unscouted.
	scouted bool
	at      int
	// scout is the line that it opened last, until that has started a job.
	scout *Line
}

func (q *queue) Before(other *queue) bool { return q.lines[0].Before(other.lines[0]) }
func (q *queue) Place() *int              { return &q.at }
func (q *queue) hasScout() bool           { return q.scout != nil && q.scout.open }

// queues is the closed lines that wait at one gate.
type queues struct {
	byNeeds   map[string]*queue
	scouted   []*queue
	unscouted ranking.Heap[*queue]
	// moreScouts is how many it may have out beyond fewScouts.
	moreScouts int
	// short says that it is in the table's list of that name.
	short bool
}

func (g *gate) enqueue(l *Line) {
	if q := g.byNeeds[l.needs]; q != nil {
		l.queue = q
		q.lines.Add(l)
		q.reorder()
		return
	}
	if g.byNeeds == nil {
		g.byNeeds = map[string]*queue{}
	}
	l.queue = &queue{gate: g, needs: l.needs}
	g.byNeeds[l.needs] = l.queue
	l.queue.lines.Add(l)
	g.unscouted.Add(l.queue)
}

func (l *Line) dequeue() {
	q := l.queue
	if q == nil {
		return
	}
	l.queue = nil
	if !q.scouted && len(q.lines) == 1 {
		q.gate.unscouted.Remove(q)
		delete(q.gate.byNeeds, q.needs)
		return
	}
	q.lines.Remove(l)
	q.reorder()
}

// reorder must be called when the queue may have another best line.
func (q *queue) reorder() {
	if !q.scouted {
		q.gate.unscouted.Reorder(q)
	}
}

// sendScouts opens waiting lines while the gate has room. It tests that for each, because a line that moves on to another gate
// may claim this one's last place.
func (t *Table) sendScouts(g *gate) {
	g.scouted = slices.DeleteFunc(g.scouted, func(q *queue) bool {
		if q.hasScout() && (len(q.lines) == 0 || !q.lines[0].Before(q.scout)) {
			return false
		}
		q.scouted, q.scout = false, nil
		if len(q.lines) == 0 {
			delete(g.byNeeds, q.needs)
		} else {
			g.unscouted.Add(q)
		}
		return true
	})
	for len(g.unscouted) > 0 && g.room(nil) > 0 {
		if len(g.scouted) >= fewScouts+g.moreScouts {
			t.noteShort(g)
			return
		}
		q := g.unscouted[0]
		l := q.lines[0]
		if l.obstacle() == nil {
			g.unscouted.Remove(q)
			q.scouted, q.scout = true, l
			g.scouted = append(g.scouted, q)
		}
		l.dequeue()
		t.file(l)
	}
}

// noteTaken lets a gate have twice as many scouts as it would have needed to find the line that has started a job.
func (g *gate) noteTaken(l *Line) {
	ahead := 0
	for _, q := range g.scouted {
		if q.scout == l {
			q.scout = nil
		} else if q.hasScout() && q.scout.Before(l) {
			ahead++
		}
	}
	g.moreScouts = max(0, 2*ahead-fewScouts)
}

func (t *Table) noteShort(g *gate) {
	if !g.short {
		g.short = true
		t.short = append(t.short, g)
	}
}

// addScouts doubles the scouts of the gates that have had too few for all their queues.
func (t *Table) addScouts() {
	for _, g := range t.short {
		g.short = false
		g.moreScouts = max(g.moreScouts, 2*len(g.scouted)-fewScouts)
	}
	t.unsettle(t.short...)
	t.short = nil
}
