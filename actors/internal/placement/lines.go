package placement

import (
	"fmt"
	"slices"

	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/actors/internal/ranking"
)

// The jobs of a step with limits or rates wait in a line before they reach the queue. Only the first entry of an open line
// is in a lane. So the others cost a pass nothing, and a job that is at its limit earns no hold.

// lineState is the pool's state for limits and rates.
type lineState struct {
	table limits.Table
	lines map[lineKey]*line
	seats map[seatKey]*seat
	// touched holds the lines whose first entry, rank or openness may have changed.
	touched []*line
}

type lineKey struct {
	gates, needs string
	user         *user
}

// line holds the entries that have the same gates and the same needs. It ranks them as a class does.
type line struct {
	lineKey
	pool   *Pool
	passes *limits.Line
	seats  ranking.Heap[*seat]
	// offered is its entry that is in a lane, or nil.
	offered *entry
	touched bool
	// follows says that it is among the lines of its user. As with seats, only the first commonLanes are.
	follows bool
}

type seatKey struct {
	flow *flow
	line *line
}

// seat holds one workflow's entries in a line.
type seat struct {
	seatKey
	waiters ranking.Heap[*waiter]
	rank    limits.Rank
	// follows says that it is among the seats of its flow, whose ranks change with the flow's. As with lanes, only the first
	// commonLanes do. The others count as holding nothing, and go to the back whenever they have started a job.
	follows bool
	at      int
}

func (s *seat) Before(other *seat) bool { return s.rank.Compare(other.rank) < 0 }
func (s *seat) Place() *int             { return &s.at }

// waiter is an entry's place in its seat.
type waiter struct {
	*entry
	seat *seat
	at   int
}

func (w *waiter) Before(other *waiter) bool { return w.entry.Before(other.entry) }
func (w *waiter) Place() *int               { return &w.at }

func (l *line) first() *entry { return l.seats.Top().waiters.Top().entry }

func (l *line) rank() limits.Rank {
	rank := l.seats.Top().rank
	if l.user != nil {
		rank = l.user.rankInLine(l.follows)
	}
	rank.Priority = l.first().Step.Spec.Priority
	return rank
}

// Toggled is for [limits.Owner].
func (l *line) Toggled() { l.touch() }

// CouldRun is for [limits.Owner]. What parked jobs keep counts as taken, because a place that was kept for a job which needs
// that would keep out the very children for which they wait.
func (l *line) CouldRun() bool {
	return len(l.seats) > 0 && slices.ContainsFunc(l.pool.roster, func(w *worker) bool {
		return l.pool.reliable(w) && w.fit(l.first().Step.Candidates, &w.kept) >= 0
	})
}

func (l *line) touch() {
	if !l.touched {
		l.touched = true
		l.pool.limits.touched = append(l.pool.limits.touched, l)
	}
}

func (s *seat) currentRank() limits.Rank { return s.flow.rankInLine(s.follows) }

func (s *seat) rerank() {
	s.rank = s.currentRank()
	s.line.seats.Reorder(s)
	s.line.touch()
}

func (p *Pool) joinLine(e *entry) {
	s := p.seatFor(e)
	e.waiter = &waiter{entry: e, seat: s}
	s.waiters.Add(e.waiter)
	l := s.line
	if l.passes == nil {
		l.passes = p.limits.table.AddLine(l, e.step.gates, l.needs, l.rank())
	}
	l.touch()
}

// seatFor finds or makes the seat of an entry, and its line.
func (p *Pool) seatFor(e *entry) *seat {
	state, f := &p.limits, e.step.flow
	if state.lines == nil {
		state.lines = map[lineKey]*line{}
		state.seats = map[seatKey]*seat{}
	}
	key := lineKey{e.step.gates.Name(), e.Step.Class, f.user}
	if needed := p.timeClass(e.Step); needed > 0 {
		key.needs += needed.String()
	}
	if e.Avoid != "" || e.Alone || e.apart {
		key.needs += fmt.Sprintf("%q %t %t", e.Avoid, e.Alone, e.apart)
	}
	l := state.lines[key]
	if l == nil {
		l = &line{lineKey: key, pool: p, follows: f.user != nil && len(f.user.lines) < commonLanes}
		if l.follows {
			f.user.lines = append(f.user.lines, l)
		}
		state.lines[key] = l
	}
	s := state.seats[seatKey{f, l}]
	if s != nil {
		return s
	}
	s = &seat{seatKey: seatKey{f, l}, follows: len(f.seats) < commonLanes}
	if s.follows {
		f.seats = append(f.seats, s)
	}
	s.rank = s.currentRank()
	state.seats[s.seatKey] = s
	l.seats.Add(s)
	return s
}

func (p *Pool) leaveLine(e *entry) {
	s := e.waiter.seat
	l := s.line
	s.waiters.Remove(e.waiter)
	e.waiter = nil
	if l.offered == e {
		l.offered = nil
	}
	l.touch()
	if len(s.waiters) > 0 {
		return
	}
	l.seats.Remove(s)
	delete(p.limits.seats, s.seatKey)
	s.flow.seats = slices.DeleteFunc(s.flow.seats, func(other *seat) bool { return other == s })
	if len(l.seats) == 0 {
		p.limits.table.RemoveLine(l.passes)
		delete(p.limits.lines, l.lineKey)
		if l.follows {
			l.user.lines = slices.DeleteFunc(l.user.lines, func(other *line) bool { return other == l })
		}
	}
}

// takeGates charges the limits and rates of an entry, if it has any, for one job.
func (p *Pool) takeGates(e *entry) {
	if e.waiter == nil {
		return
	}
	p.limits.table.Take(e.waiter.seat.line.passes)
	e.waiter.seat.rerank()
}

// settleLines puts the first entry of each open line into the queue, and takes out those of the closed lines.
func (p *Pool) settleLines() {
	state := &p.limits
	for _, l := range state.touched {
		if len(l.seats) > 0 {
			state.table.Rerank(l.passes, l.rank())
		}
	}
	state.table.Settle()
	// Entering comes first, so that a class whose only entry is replaced keeps its grievance.
	for _, l := range state.touched {
		if e := l.toOffer(); e != nil && e.lane == nil {
			p.enterLane(e)
		}
	}
	for _, l := range state.touched {
		e := l.toOffer()
		if l.offered != nil && l.offered != e {
			p.leaveLane(l.offered)
		}
		l.offered = e
		l.touched = false
	}
	clear(state.touched)
	state.touched = state.touched[:0]
}

func (l *line) toOffer() *entry {
	if len(l.seats) == 0 || !l.passes.IsOpen() {
		return nil
	}
	return l.first()
}
