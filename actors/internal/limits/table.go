package limits

import (
	"slices"
	"time"

	"github.com/muster/muster/actors/internal/ranking"
)

// Table holds the gates of the keys that jobs wait for or run under, and of the rates whose starts still count. The zero
// value is ready to use.
type Table struct {
	// Stored, if set, gives the latest rule that is committed for a key. It is asked when the key gets a gate.
	Stored func(Key) (Rule, bool)

	gates     map[Key]*gate
	now       time.Time
	claimants []*Line
	// short holds the gates that have room, and queues for which they may send no scout yet.
	short []*gate
	// The gates whose windows have starts are in awaited if a line waits for them, and otherwise in unwatched.
	awaited, unwatched ranking.Heap[*gate]
	// reported holds the starts that the next Advance dates.
	reported           []report
	unsettled, unsaved []*gate
}

// report says that an attempt started at least this long ago.
type report struct {
	gate *gate
	ago  time.Duration
}

// Gates is all that a job of one step must pass.
type Gates []*gate

// Use gives the gates of a step, which last until [Table.Release]. No two of the rules may have one key.
func (t *Table) Use(rules []Rule) Gates {
	gates := make(Gates, len(rules))
	for i, rule := range rules {
		gates[i] = t.gateFor(rule)
	}
	t.use(gates, 1)
	return gates
}

// Release undoes [Table.Use].
func (t *Table) Release(gates Gates) { t.use(gates, -1) }

func (t *Table) use(gates Gates, sign int) {
	for _, g := range gates {
		g.users += sign
	}
	t.unsettle(gates...)
}

func (t *Table) gateFor(rule Rule) *gate {
	if g := t.gates[rule.Key]; g != nil {
		t.Define(rule)
		return g
	}
	if t.Stored != nil {
		if stored, found := t.Stored(rule.Key); found && stored.SetBy > rule.SetBy {
			rule = stored
		}
	}
	if t.gates == nil {
		t.gates = map[Key]*gate{}
	}
	g := &gate{Rule: rule}
	t.gates[rule.Key] = g
	return g
}

// Define applies a rule, unless that of a later workflow is known. A key that has no gate needs none for this, since the
// rule is then found among the stored ones.
func (t *Table) Define(rule Rule) {
	g := t.gates[rule.Key]
	if g == nil || rule.SetBy <= g.SetBy {
		return
	}
	if rule.Per != g.Per {
		t.save(g)
	}
	g.Rule = rule
	t.unsettle(g)
}

// Name is equal for steps that have the same gates.
func (gates Gates) Name() (name string) {
	for _, g := range gates {
		// A key holds no control character.
		name += g.Kind() + g.Name + "\n"
	}
	return name
}

// Occupy takes a place of each limit, whether or not there is room. It is for an attempt that runs already.
func (t *Table) Occupy(gates Gates) { t.changeLimits(gates, 1) }

// Vacate gives back a place of each limit.
func (t *Table) Vacate(gates Gates) { t.changeLimits(gates, -1) }

func (t *Table) changeLimits(gates Gates, by int) {
	for _, g := range gates {
		if !g.Rate {
			g.taken += by
			t.unsettle(g)
		}
	}
}

// Granted gives the id of an attempt for which [Table.Take] was called. It must be higher than all before it. A grant is
// not a start, so the attempt keeps its place of each rate until [Table.Started] or [Table.NeverStarted].
func (t *Table) Granted(gates Gates, attempt uint64) {
	for _, g := range gates {
		if g.Rate {
			g.undated = append(g.undated, attempt)
			t.save(g)
		}
	}
}

// Started says that an attempt started at least this long ago, if at all. Only the first word about an attempt counts.
func (t *Table) Started(gates Gates, attempt uint64, ago time.Duration) {
	for _, g := range gates {
		if g.forget(attempt) {
			t.reported = append(t.reported, report{g, max(0, ago)})
		}
	}
}

// NeverStarted gives back an attempt's place of each rate.
func (t *Table) NeverStarted(gates Gates, attempt uint64) {
	for _, g := range gates {
		if g.forget(attempt) {
			g.taken--
			t.save(g)
			t.unsettle(g)
		}
	}
}

// forget removes an attempt from undated, and reports whether it was there.
func (g *gate) forget(attempt uint64) bool {
	at, found := slices.BinarySearch(g.undated, attempt)
	switch {
	case !found:
	case at == 0:
		g.undated = g.undated[1:]
	default:
		g.undated = slices.Delete(g.undated, at, at+1)
	}
	return found
}

// Advance sets the time.
func (t *Table) Advance(now time.Time) {
	t.now = now
	for _, r := range t.reported {
		r.gate.taken--
		r.gate.window.add(now.Add(-r.ago), r.gate.grain())
		t.save(r.gate)
		t.unsettle(r.gate)
	}
	clear(t.reported)
	t.reported = t.reported[:0]
	for _, timer := range [...]*ranking.Heap[*gate]{&t.awaited, &t.unwatched} {
		for len(*timer) > 0 && !(*timer)[0].due.After(now) {
			g := (*timer)[0]
			g.stopTimer()
			t.unsettle(g)
		}
	}
}

// Tick must be called now and then. It keeps jobs that cannot be placed from holding up the others with their keys.
func (t *Table) Tick() {
	t.reviewClaims()
	t.addScouts()
}

// Wake is when a rate that jobs wait for next gains a place. It reports false if there is no such time.
func (t *Table) Wake() (time.Time, bool) {
	if len(t.awaited) == 0 {
		return time.Time{}, false
	}
	return t.awaited[0].due, true
}
