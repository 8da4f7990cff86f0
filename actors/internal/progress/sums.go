package progress

import "github.com/muster/muster/messages/wire"

// A step's record sums up its successes: how many were reused, and what they made. The sums change together with the
// count of successes, in the same record, so a new leader finds them right.

// sumSuccess adds a job that has just succeeded.
func (w *Workflow) sumSuccess(s *step, result *wire.Result) {
	if result.Reused {
		s.record.Reused++
		w.status.Reused++
	}
	if len(result.Made) > 0 {
		s.record.Made = wire.AddMade(s.record.Made, result.Made)
	}
}

// clearSums is for a step that is to run again. What one job added is not stored, so a step's successes can only be
// undone all together.
func (w *Workflow) clearSums(s *step) {
	w.status.Reused -= s.record.Reused
	s.record.Reused, s.record.Made = 0, nil
}
