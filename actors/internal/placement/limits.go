package placement

import (
	"time"

	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/messages"
)

// An attempt holds a place of each of its step's limits from its grant to its release. A job with a limit or a rate is never
// sent ahead, since it would hold that place while it only waited. A check is a step of its own here, and holds none.

// Start says that an attempt has started, at least this long ago.
type Start struct {
	Attempt uint64
	Ago     time.Duration
}

// ReadRulesWith gives the pool its way to find the latest rule that is committed for a key.
func (p *Pool) ReadRulesWith(stored func(limits.Key) (limits.Rule, bool)) {
	p.limits.table.Stored = stored
}

// Define applies a rule whose submit has just been committed.
func (p *Pool) Define(rule limits.Rule) { p.limits.table.Define(rule) }

// RestoreWindow brings back the starts of a rate from before this pool. It must come after the last [Pool.Adopt].
func (p *Pool) RestoreWindow(now time.Time, stored limits.Window) {
	p.limits.table.Restore(stored, now, func(attempt uint64) bool { return p.ledger.find(attempt) != nil })
}

// Started dates attempts' places in their rates.
func (p *Pool) Started(starts []Start) {
	for _, start := range starts {
		if b := p.ledger.find(start.Attempt); b != nil {
			p.limits.table.Started(b.step.gates, start.Attempt, start.Ago)
		}
	}
}

// useGates gives a step that has just come into the pool its gates.
func (p *Pool) useGates(st *step, spec *messages.Step) {
	if rules := limits.RulesOf(spec, st.flow.id); len(rules) > 0 {
		st.gates = p.limits.table.Use(rules)
	}
}

// grantGates tells the rates of a booking's step which ids its attempts have been given.
func (p *Pool) grantGates(b *booking) {
	if b.step.gates == nil {
		return
	}
	for i := range uint64(b.live) {
		p.limits.table.Granted(b.step.gates, b.first+i)
	}
}

func (p *Pool) releaseGates(st *step, release Release) {
	if st.gates == nil {
		return
	}
	table := &p.limits.table
	table.Vacate(st.gates)
	if release.Outcome == messages.Outcome_OUTCOME_UNSPECIFIED {
		table.NeverStarted(st.gates, release.Attempt)
	} else {
		table.Started(st.gates, release.Attempt, release.Ran)
	}
}

// reportGates ends a pass with what the limits ask of the Prorater.
func (p *Pool) reportGates(pass *Pass) {
	p.settleLines()
	pass.Windows = p.limits.table.Unsaved()
	if at, due := p.limits.table.Wake(); due {
		pass.wakeBy(at)
	}
}

// explainGates names the limits and rates that keep an entry waiting, or gives "" if none does.
func (e *entry) explainGates() string {
	if e.waiter == nil {
		return ""
	}
	return e.waiter.seat.line.passes.Explain()
}
