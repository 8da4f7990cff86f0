package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/commit"
	"github.com/muster/muster/actors/internal/limits"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// A key of a limit or a rate has a record of its newest rule for as long as a stored workflow names the key, since even one
// that has ended may be retried. The catalog's owner writes it, along with the submit or the forgetting. The Prorater reads it
// when the key comes into the pool, and from then on hears of each submit. The windows of rates are the Prorater's to write.

// attemptsStarted comes from a Slave, about attempts that have a rate.
type attemptsStarted []placement.Start

func ruleKey(key limits.Key) records.Key {
	if key.Rate {
		return records.Rate(key.Name)
	}
	return records.Limit(key.Name)
}

// ruleOf gives the latest record of a key, committed or not, or an empty one. A record that is damaged counts as absent, since
// each workflow also carries its own rule.
func (c *catalog) ruleOf(view View, key limits.Key) *wire.LimitRecord {
	if pending := c.rules[key]; pending != nil {
		return pending
	}
	if stored, _ := records.Get[wire.LimitRecord](view, ruleKey(key)); stored != nil {
		return stored
	}
	return &wire.LimitRecord{}
}

// addRules makes the limits and rates of a new workflow the newest for their keys.
func (c *catalog) addRules(view View, writes *records.Writes, spec *messages.Workflow, id int64) {
	for _, rule := range limits.RulesOfAll(spec, id) {
		record := c.ruleOf(view, rule.Key)
		record.Count, record.PerNanos, record.SetBy = int32(rule.Count), int64(rule.Per), id
		record.Workflows++
		c.rules[rule.Key] = record
		writes.Put(ruleKey(rule.Key), record)
	}
}

// rulesCommitted leaves the records that a submit wrote to the store, unless later ones are on their way there.
func (c *catalog) rulesCommitted(spec *messages.Workflow, id int64) {
	for _, rule := range limits.RulesOfAll(spec, id) {
		if c.rules[rule.Key].GetSetBy() == id {
			delete(c.rules, rule.Key)
		}
	}
}

// removeRules deletes the records of the keys that only a workflow which is being forgotten names. The caller must clear
// c.rules once the writes are committed.
func (c *catalog) removeRules(view View, writes *records.Writes, id int64) {
	if view.Get(records.Feature(feature.Limits)) == nil {
		return
	}
	// A workflow that cannot be read must still be forgotten. Its keys then stay.
	spec, _ := records.Get[messages.Workflow](view, records.Spec(id))
	for _, rule := range limits.RulesOfAll(spec, id) {
		record := c.ruleOf(view, rule.Key)
		record.Workflows = max(0, record.Workflows-1)
		c.rules[rule.Key] = record
		if record.Workflows > 0 {
			writes.Put(ruleKey(rule.Key), record)
		} else {
			writes.Delete(ruleKey(rule.Key))
		}
	}
}

// rulesIn gives the pool's way to read the rules that a view shows.
func rulesIn(view View) func(limits.Key) (limits.Rule, bool) {
	return func(key limits.Key) (limits.Rule, bool) {
		record, _ := records.Get[wire.LimitRecord](view, ruleKey(key))
		return limits.Rule{Key: key, Count: int(record.GetCount()), Per: time.Duration(record.GetPerNanos()), SetBy: record.GetSetBy()}, record != nil
	}
}

// restoreWindows gives a new pool, which has adopted all that runs, the starts that count towards its rates.
func restoreWindows(deps *dependencies, view View, pool *placement.Pool) {
	prefix, now := records.Windows(), deps.Clock.Now()
	view.Scan(prefix, prefix.End(), func(key, value []byte) bool {
		if record, err := records.Decode[wire.WindowRecord](key, value); err != nil {
			deps.Logger.Error("the earlier starts of a rate cannot be read, and do not count", "error", err)
		} else {
			pool.RestoreWindow(now, limits.Window{Name: string(key[len(prefix):]), Record: record})
		}
		return true
	})
}

// defineRules applies the limits and rates of submits that have been committed.
func (p *prorater) defineRules(ctx actor.Context, list submitsCommitted) {
	for _, submit := range list {
		if submit.response.Existing || !submit.plan.IsLimited() {
			continue
		}
		for _, rule := range limits.RulesOfAll(submit.plan.Spec, submit.response.Id) {
			p.pool.Define(rule)
		}
		p.wantPass(ctx)
	}
}

// saveWindows must come before the pass's grants are handed out. The Journal keeps changes in order, so no attempt can then
// start that the next leader would not count.
func (p *prorater) saveWindows(ctx actor.Context, windows []limits.Window) {
	if len(windows) == 0 {
		return
	}
	saved := &change{latch: commit.NewLatch(1)}
	for _, window := range windows {
		if window.Record == nil {
			saved.writes.Delete(records.Window(window.Name))
		} else {
			saved.writes.Put(records.Window(window.Name), window.Record)
		}
	}
	p.latches = append(p.latches, saved.latch)
	ctx.Send(p.deps.journal, saved)
}

// noteStart adds the start of an attempt to a list for the Prorater, if that has a rate to count it towards and has not been
// told yet.
func (h *holding) noteStart(starts attemptsStarted, ago time.Duration) attemptsStarted {
	if h.startKnown || len(h.Step.Spec.Rates) == 0 {
		return starts
	}
	h.startKnown = true
	return append(starts, placement.Start{Attempt: h.ID, Ago: ago})
}

// passOnStarts tells the Prorater of the starts in a report.
func (s *slave) passOnStarts(ctx actor.Context, attempts []uint64) {
	var starts attemptsStarted
	for _, id := range attempts {
		if h := s.attempts.Get(id); h != nil && h.phase != ended && h.phase != unsent {
			starts = h.noteStart(starts, 0)
		}
	}
	s.tellStarts(ctx, starts)
}

func (s *slave) tellStarts(ctx actor.Context, starts attemptsStarted) {
	if len(starts) > 0 {
		ctx.Send(s.deps.prorater, starts)
	}
}
