package placement

// This file sets aside the jobs of a step that runs as many as its max_parallel allows.

// parkSaturated removes from the top of each class the entries whose steps are at max_parallel. An entry is parked only
// when it reaches the top, so that a step with many entries pays for them one at a time. Afterwards
// every job at the top of a class may start, also as far as its limits and rates go.
func (p *Pool) parkSaturated() {
	p.settleLines()
	for i := 0; i < len(p.blocked); i++ {
		if c := p.blocked[i]; c.queued() && c.top().step.saturated() {
			e := c.top()
			p.leave(e)
			e.step.park(e)
			p.settleLines()
		}
	}
	clear(p.blocked)
	p.blocked = p.blocked[:0]
}

func (s *step) park(e *entry) {
	switch {
	case e.Outgrown > 0:
		s.parkOnRung(e)
	case e.Snoozed:
		s.parkedSnoozers = append(s.parkedSnoozers, e)
	case e.Fresh:
		s.parkedFresh = append(s.parkedFresh, e)
	default:
		s.parked = append(s.parked, e)
	}
}

// unpark brings back one entry, for the one job that the step may now start.
func (p *Pool) unpark(st *step) {
	p.unparkRungs(st)
	retryWaits := len(st.parked) > 0 && st.parked[len(st.parked)-1].Index != 0
	if len(st.parkedFresh) > 0 && !retryWaits {
		p.enter(st.parkedFresh[0])
		st.parkedFresh[0] = nil
		st.parkedFresh = st.parkedFresh[1:]
		return
	}
	for len(st.parked) > 0 {
		e := st.parked[len(st.parked)-1]
		st.parked = st.parked[:len(st.parked)-1]
		if e.Count > 0 {
			p.enter(e)
			return
		}
	}
	if len(st.parkedSnoozers) > 0 {
		p.enter(st.parkedSnoozers[0])
		st.parkedSnoozers[0] = nil
		st.parkedSnoozers = st.parkedSnoozers[1:]
	}
}
