package limits

import (
	"time"

	"github.com/muster/muster/actors/internal/ranking"
)

// gate is the state of one key.
type gate struct {
	Rule
	// users counts the Gates that it is part of.
	users int
	// taken counts the attempts that hold a place of a limit. For a rate it counts those that have been granted, and whose
	// starts are not in the window yet.
	taken  int
	window window
	// undated holds, in order, the attempts of a rate that are not known to have started.
	undated []uint64

	// open holds the open lines that lead through it.
	open []*Line
	queues
	// returns holds the parked attempts that wait here, in order.
	returns []*Return
	// claimant, if set, is the line for which the last place is kept.
	claimant *Line
	// lastTurn is the Turn of the job that took a place last.
	lastTurn uint64

	// While its window has starts, it is at this place in timer, and the first of them expires at due.
	timer *ranking.Heap[*gate]
	at    int
	due   time.Time

	unsettled, unsaved bool
}

func (g *gate) Before(other *gate) bool { return g.due.Before(other.due) }
func (g *gate) Place() *int             { return &g.at }

// room is how many more jobs of a line could pass. It is negative if the count has been lowered. A nil line stands for any
// that has no claim.
func (g *gate) room(l *Line) int {
	room := g.Count - g.taken - g.window.total
	if g.claimant != nil && g.claimant != l {
		room--
	}
	return room
}

func (t *Table) unsettle(gates ...*gate) {
	for _, g := range gates {
		if !g.unsettled {
			g.unsettled = true
			t.unsettled = append(t.unsettled, g)
		}
	}
}

// Settle opens and closes the lines that earlier calls have affected, and tells their owners. Until then a line may be
// open that should not be, so it must be called before each [Table.Take].
func (t *Table) Settle() {
	for i := 0; i < len(t.unsettled); i++ {
		g := t.unsettled[i]
		g.unsettled = false
		t.settle(g)
	}
	clear(t.unsettled)
	t.unsettled = t.unsettled[:0]
}

func (t *Table) settle(g *gate) {
	t.expire(g)
	t.admitReturns(g)
	if l := g.claimant; l != nil && !l.open && l.obstacle() == nil {
		t.openLine(l)
	}
	if g.room(nil) <= 0 {
		t.shut(g)
	}
	t.sendScouts(g)
	t.setTimer(g)
	if g.users+g.taken+g.window.total == 0 && t.gates[g.Key] == g {
		delete(t.gates, g.Key)
	}
}

// shut closes the lines for which the gate has no room.
func (t *Table) shut(g *gate) {
	// Closing a line moves the last one to its place, and changes no other.
	for i := len(g.open) - 1; i >= 0; i-- {
		if l := g.open[i]; g.room(l) <= 0 {
			t.closeLine(l)
			t.wait(l, g)
		}
	}
}

func (t *Table) expire(g *gate) {
	if g.window.total == 0 {
		return
	}
	g.window.expire(t.now.Add(-g.Per))
	if g.window.total == 0 {
		t.save(g)
	}
}

func (t *Table) setTimer(g *gate) {
	g.stopTimer()
	if g.window.total == 0 {
		return
	}
	g.due = g.window.entries[0].at.Add(g.Per)
	g.timer = &t.unwatched
	if len(g.byNeeds) > 0 || g.claimant != nil {
		g.timer = &t.awaited
	}
	g.timer.Add(g)
}

func (g *gate) stopTimer() {
	if g.timer != nil {
		g.timer.Remove(g)
		g.timer = nil
	}
}
