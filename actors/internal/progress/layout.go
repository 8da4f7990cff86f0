package progress

import (
	"sync/atomic"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages/feature"
)

var (
	runsMark   = records.Feature(feature.Runs)
	snoozeMark = records.Feature(feature.Snooze)
)

// Layout decides when workflows may store what the first release cannot read. A leader's workflows share one.
type Layout struct {
	// Claim, if set, reports whether every server has a feature. It is asked only when the feature is about to be used.
	Claim func(name string) bool
	// marked says that the feature's mark has been seen in the store, which spares the next workflow the search.
	marked atomic.Bool
	// snoozeMarked says that an earlier leader has used that feature. The servers need not be asked then, and one may be down.
	snoozeMarked bool
}

// Load notes what the store says has been used. It must be called before the Layout is shared.
func (l *Layout) Load(view records.View) { l.snoozeMarked = view.Get(snoozeMark) != nil }

// mayUseSnooze reports whether every server knows the delays that functions ask for, and if so sees to the feature's mark.
//
// If one does not, the delay is stored all the same, in a field that the first release ignores. Failing the job would be worse
// than the early start that it gets if that server comes to lead, since functions are deployed together with their servers.
func (w *Workflow) mayUseSnooze() bool {
	switch {
	case w.usesSnooze:
	case w.Layout.snoozeMarked:
		w.usesSnooze = true
	case w.Layout.Claim != nil && w.Layout.Claim(feature.Snooze):
		w.change.Writes.Set(snoozeMark, nil)
		w.usesSnooze = true
	}
	return w.usesSnooze
}

// mayUseRuns reports whether the next change may hold what the first release cannot read. Until the feature's mark is
// known to be committed, each workflow puts it into its own first such change.
func (w *Workflow) mayUseRuns(view records.View) bool {
	switch {
	case w.usesRuns:
	case w.Layout.marked.Load():
		w.usesRuns = true
	case view.Get(runsMark) != nil:
		w.Layout.marked.Store(true)
		w.usesRuns = true
	case w.Layout.Claim != nil && w.Layout.Claim(feature.Runs):
		w.change.Writes.Set(runsMark, nil)
		w.usesRuns = true
	}
	return w.usesRuns
}

// useRuns sees to the feature's mark for jobs that are placed out of order. The servers need not be asked: only another
// feature leads to that, such as following or steering, and every server that has one of those has runs.
func (w *Workflow) useRuns() {
	if !w.usesRuns {
		w.change.Writes.Set(runsMark, nil)
		w.usesRuns = true
	}
}

// mayLeaveOut reports whether the record of a step that has changed need not be written.
func (w *Workflow) mayLeaveOut(s *step) bool {
	return !w.stepStored && records.StatusImplies(w.status, w.plan, s.record) && (w.usesRuns || !s.placed.Any())
}
