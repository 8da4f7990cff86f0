package placement

import (
	"slices"

	"github.com/muster/muster/actors/internal/plan"
)

// This file puts an entry into the lane of its workflow and its needs, and takes it out again.

// entered reports whether the entry is in a lane or a line.
func (e *entry) entered() bool { return e.lane != nil || e.waiter != nil }

func (p *Pool) enter(e *entry) {
	if e.step.gates != nil {
		p.joinLine(e)
	} else {
		p.enterLane(e)
	}
}

func (p *Pool) enterLane(e *entry) {
	st := e.step
	e.inQueued = len(st.queued)
	st.queued = append(st.queued, e)
	e.lane = p.laneFor(e)
	e.lane.entries.Add(e)
	p.noteTop(e.lane.class)
}

// laneFor finds or makes the lane of an entry.
func (p *Pool) laneFor(e *entry) *lane {
	f := e.step.flow
	key := classKey{needs: e.Step.Class, time: p.timeClass(e.Step), avoid: e.Avoid, alone: e.Alone, apart: e.apart, user: f.user}
	if at := slices.IndexFunc(f.lanes, func(l *lane) bool { return l.class.classKey == key }); at >= 0 {
		return f.lanes[at]
	}
	private := key
	private.owner = f
	if f.private.root != nil && p.classes[private] != nil {
		return p.classes[private].lanes.Top()
	}
	l := &lane{flow: f}
	if len(f.lanes) < commonLanes {
		f.lanes = append(f.lanes, l)
	} else {
		key = private
	}
	l.class = p.classes[key]
	if l.class == nil {
		l.class = p.addClass(key, e.Step.Candidates)
	}
	l.class.lanes.Add(l)
	return l
}

func (p *Pool) addClass(key classKey, candidates []plan.Candidate) *class {
	p.turn++
	c := &class{classKey: key, candidates: candidates, serial: p.turn}
	p.classes[key] = c
	p.everyone = true
	x := p.indexOf(c)
	if x.root == nil && x != p.indexes[0] {
		p.indexes = append(p.indexes, x)
	}
	x.add(c)
	return c
}

func (p *Pool) dropClass(c *class) {
	p.endHold(c)
	delete(p.classes, c.classKey)
	x := p.indexOf(c)
	x.remove(c)
	if x.root == nil && x != p.indexes[0] {
		p.indexes = slices.DeleteFunc(p.indexes, func(other *index) bool { return other == x })
	}
}

func (p *Pool) indexOf(c *class) *index {
	if c.owner != nil {
		return &c.owner.private
	}
	if c.user != nil {
		return &c.user.classes
	}
	return p.indexes[0]
}

func (p *Pool) leave(e *entry) {
	if e.waiter != nil {
		p.leaveLine(e)
	}
	p.leaveLane(e)
}

func (p *Pool) leaveLane(e *entry) {
	l, st := e.lane, e.step
	if l == nil {
		return
	}
	e.lane = nil
	st.queued = without(st.queued, e.inQueued, func(e *entry) *int { return &e.inQueued })
	l.entries.Remove(e)
	c := l.class
	if len(l.entries) == 0 {
		l.flow.lanes = slices.DeleteFunc(l.flow.lanes, func(other *lane) bool { return other == l })
		c.lanes.Remove(l)
	}
	if c.queued() {
		p.noteTop(c)
	} else {
		p.dropClass(c)
	}
}
