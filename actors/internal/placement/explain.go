package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// Impossible returns the reason why no known worker could ever run a step, or "" if one could. It uses the same tests
// as a pass.
func (p *Pool) Impossible(st *plan.Step) string {
	if !st.IsGang() && slices.ContainsFunc(p.roster, func(w *worker) bool { return !w.gone && w.couldRun(st.Candidates) }) {
		return ""
	}
	known := slices.DeleteFunc(slices.Clone(p.roster), func(w *worker) bool { return w.gone || w.Info == nil })
	if len(known) == 0 {
		return "needs a worker, and none has joined"
	}
	if st.IsGang() {
		return gangShortfall(st, known)
	}
	reasons := make([]string, len(st.Candidates))
	for i, candidate := range st.Candidates {
		reasons[i] = shortfall(candidate.Need, slices.Clone(known))
	}
	return strings.Join(reasons, "; or ")
}

// shortfall narrows the workers down, and names the first need that none of those left can meet.
func shortfall(need plan.Need, workers []*worker) string {
	if reason := featureShortfall(need, workers); reason != "" {
		return reason
	}
	if reason := timeShortfall(need, workers); reason != "" {
		return reason
	}
	all := count(len(workers), "worker")
	workers = slices.DeleteFunc(workers, func(w *worker) bool { return !w.able(&need) })
	if len(workers) == 0 {
		if need.Function == "" {
			return fmt.Sprintf("is a command, and no worker runs commands (%s known)", all)
		}
		return fmt.Sprintf("needs the function %q, which no worker has (%s known)", need.Function, all)
	}
	workers = slices.DeleteFunc(workers, func(w *worker) bool { return !w.labelled(&need) })
	if len(workers) == 0 {
		labels := make([]string, len(need.Where))
		for i, label := range need.Where {
			labels[i] = label.Key + "=" + label.Value
		}
		return fmt.Sprintf("needs %s, which no worker has (%s known)", strings.Join(labels, " and "), all)
	}
	if reason := migShortfall(need.Resources, workers); reason != "" {
		return reason
	}
	for _, d := range dimensions {
		wanted, largest := d.of(need.Resources), int64(0)
		for _, w := range workers {
			wanted = min(wanted, d.of(need.On(w.Info)))
			largest = max(largest, d.capacity(w))
		}
		if wanted > largest && len(workers) == 1 {
			return fmt.Sprintf("needs %s; the only worker has %s", d.describe(wanted), d.format(largest))
		} else if wanted > largest {
			return fmt.Sprintf("needs %s; the largest of %d workers has %s", d.describe(wanted), len(workers), d.format(largest))
		}
	}
	return fmt.Sprintf("needs %s together, which no one worker has (%s known)", describe(need.Resources), all)
}

// Explain says what a ready step's waiting jobs wait for.
func (p *Pool) Explain(workflow int64, planned *plan.Step) (reason string, impossible bool) {
	if planned.Check != nil {
		return p.explainChecked(workflow, planned)
	}
	return p.explainStep(workflow, planned)
}

func (p *Pool) explainStep(workflow int64, planned *plan.Step) (reason string, impossible bool) {
	if reason := p.Impossible(planned); reason != "" {
		return reason, true
	}
	st := p.steps[keyOf(workflow, planned)]
	if st != nil && st.gang != nil {
		return p.explainGang(st.gang) + p.explainBars(st, nil) + explainOutdated(planned, p.roster) + explainTime(planned, p.roster), false
	}
	if st == nil || len(st.entries) == 0 {
		return cmp.Or(p.explainAhead(st), "is about to start"), false
	}
	e, stuck := p.sortOutStuck(st, planned)
	if e == nil {
		// Whoever gives up on a step that is impossible should first let its other jobs end.
		return stuck, st.attempts == 0
	}
	reason = p.explainEntry(e, planned.Above(e.Outgrown))
	if stuck != "" {
		reason += "; it also " + stuck
	}
	return reason, false
}

// explainEntry says what a job waits for that some worker could run.
func (p *Pool) explainEntry(e *entry, planned *plan.Step) string {
	st := e.step
	if st.parents >= messages.MaxParkedOfStep {
		return fmt.Sprintf("has %s, and starts no more while %d or more are", count(st.parents, "parked job"), messages.MaxParkedOfStep)
	}
	if st.saturated() {
		return fmt.Sprintf("runs at most %s at once", count(st.slots+st.parents, "job"))
	}
	if reason := e.explainGates(); reason != "" {
		return reason
	}
	var c *class
	if e.lane != nil {
		c = e.lane.class
	}
	var states []string
	tally, suited := map[string]int{}, 0
	for _, w := range p.roster {
		if !w.gone && w.couldRun(planned.Candidates) {
			state := "unable to start it"
			if w.couldRun(e.Step.Candidates) {
				state = p.obstacle(w, c)
			}
			suited++
			if tally[state] == 0 {
				states = append(states, state)
			}
			tally[state]++
		}
	}
	for i, state := range states {
		states[i] = fmt.Sprintf("%d %s", tally[state], state)
	}
	needs := make([]string, len(planned.Candidates))
	for i, candidate := range planned.Candidates {
		needs[i] = describe(candidate.Need.Resources)
	}
	if e.Alone {
		needs = []string{"a worker to itself, having lost several"}
	} else if e.apart {
		needs = []string{"a worker apart from other jobs that have lost several"}
	}
	reason := fmt.Sprintf("needs %s; of %s that could run it: %s", strings.Join(needs, " or "), count(suited, "worker"), strings.Join(states, ", "))
	return reason + p.explainBars(st, e.Bars) + explainOutdated(planned, p.roster) + explainTime(planned, p.roster)
}

// explainAhead names a slot in which a job of the step waits, or returns "" if there is none.
func (p *Pool) explainAhead(st *step) string {
	waitsIn := func(s *slot) bool {
		return slices.ContainsFunc(s.bookings, func(b *booking) bool { return b.step == st && b.live > 0 && b.ahead })
	}
	for _, w := range p.roster {
		if !w.Linked && slices.ContainsFunc(w.slots, waitsIn) {
			return fmt.Sprintf("was sent ahead to worker %q, which is not connected", w.name)
		}
	}
	for _, s := range p.ahead.crowded {
		before := 0
		for _, b := range s.bookings {
			if b.live > 0 && b.step == st && before+b.live > 1 {
				return fmt.Sprintf("was sent ahead to worker %q, where it waits behind %s", s.worker.name, count(max(before, 1), "job"))
			}
			before += b.live
		}
	}
	return ""
}

func (p *Pool) obstacle(w *worker, c *class) string {
	switch {
	case !w.Online:
		return "offline"
	case !w.Linked:
		return "not connected"
	case w.Draining:
		return "draining"
	case w.Exhausted:
		return "too short of descriptors, processes or memory to start a job"
	case !w.Accepting:
		return "shutting down or not answering"
	case w.quality() < p.settings.MinQuality:
		return fmt.Sprintf("below the minimum quality of %g", p.settings.MinQuality)
	case w.resting:
		return fmt.Sprintf("in the assignment wait of %s", p.settings.AssignmentWait)
	case w.alone > 0:
		return fmt.Sprintf("left to one job for up to %s, to see whether it kills its workers", aloneSpan)
	case c != nil && w.parents > 0 && w.fit(c.candidates, &w.kept) < 0:
		return explainKept(w)
	case len(w.line) > 0:
		return "busy, with parked jobs that go on first"
	case w.held != nil && w.held != c && w.held.alone:
		return fmt.Sprintf("being emptied for up to %s, to see whether a job kills its workers", aloneSpan)
	case w.held != nil && w.held == c:
		return "busy and being held for it"
	case w.held != nil:
		return "held for a larger job or a gang"
	case c != nil && c.queued() && w.hasTurnAgainst(c):
		return fmt.Sprintf("busy, and kept for up to %s by a resident program that was slow to start", longestTurn)
	case w.health.onProbation:
		return "taking one job at a time after failures"
	case !p.canTransfer(w):
		return "yet to confirm earlier assignments"
	}
	return "busy"
}

type dimension struct {
	unit   string
	of     func(*messages.Resources) int64
	format func(int64) string
}

var dimensions = []dimension{
	{"cpu", (*messages.Resources).GetMilliCpus, formatThousandths},
	{"of memory", (*messages.Resources).GetMemory, func(n int64) string { return humanize.IBytes(uint64(n)) }},
	{"gpu", (*messages.Resources).GetMilliGpus, formatThousandths},
}

func formatThousandths(n int64) string { return strconv.FormatFloat(float64(n)/1000, 'f', -1, 64) }

func (d dimension) capacity(w *worker) int64 { return d.of((&Usage{}).Free(w.Info)) }

func (d dimension) describe(n int64) string {
	if n == 1000 || strings.Contains(d.unit, " ") {
		return d.format(n) + " " + d.unit
	}
	return d.format(n) + " " + d.unit + "s"
}

func describe(r *messages.Resources) string {
	var parts []string
	for _, d := range dimensions {
		if n := d.of(r); n > 0 {
			parts = append(parts, d.describe(n))
		}
	}
	if len(parts) == 0 {
		return "a slot"
	}
	return strings.Join(parts, " and ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
