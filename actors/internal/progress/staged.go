package progress

import (
	"time"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// keepOutputs adds what a staged attempt has made to the change that accepts its success.
func (w *Workflow) keepOutputs(s *step, attempt *Attempt, result *wire.Result, now time.Time) {
	if result.Outcome != messages.Outcome_OUTCOME_SUCCEEDED || result.Unstarted {
		return
	}
	// A job that is redone must not keep the large answer that it gave before.
	if mayHaveRecord := s.MayAnswerInFile() && s.record.RedoneIn > 0; len(s.Outputs())+len(result.Outputs) == 0 && !mayHaveRecord {
		return
	}
	files := staging.Sorted(result.Outputs)
	job := records.JobID{Step: s.Number, Index: attempt.Index}
	w.change.Writes.PutOutputs(w.ID(), job, attempt.ID, s.record.Round, files)
	if !s.IsGang() {
		staging.Remember(&w.change.Writes, staging.UserOf(w.status), result.ReuseKey, &wire.Reusable{Outputs: files, Value: result.Value}, now)
	}
}
