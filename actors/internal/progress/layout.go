package progress

import (
	"sync/atomic"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages/feature"
)

var runsMark = records.Feature(feature.Runs)

// Layout decides when workflows may store what the first release cannot read. A leader's workflows share one.
type Layout struct {
	// Claim, if set, reports whether every server has a feature. It is asked only when the feature is about to be used.
	Claim func(name string) bool
	// marked says that the feature's mark has been seen in the store, which spares the next workflow the search.
	marked atomic.Bool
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

// mayLeaveOut reports whether the record of a step that has changed need not be written.
func (w *Workflow) mayLeaveOut(s *step) bool {
	return !w.stepStored && records.StatusImplies(w.status, w.plan, s.record) && (w.usesRuns || !s.placed.Any())
}
