package actors

import (
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// updateRecordOf says where a workflow that updates another is to find the jobs that it keeps. It gives nil for any other.
func updateRecordOf(view View, spec *messages.Workflow) (*wire.UpdateRecord, error) {
	if spec.Updates == 0 {
		return nil, nil
	}
	earlier, err := records.StatusOf(view, spec.Updates)
	if err != nil {
		return nil, &messages.Refusal{Code: messages.Refusal_CODE_INVALID, Field: "updates", Message: "it cannot update that: " + err.Error()}
	}
	if earlier.EndedAt == nil {
		return nil, messages.Refuse(messages.Refusal_CODE_CONFLICT,
			"workflow %d has not ended, so it cannot be updated; cancel it, and wait for its jobs to stop", earlier.Id)
	}
	unfinished, err := records.Get[wire.UpdateRecord](view, records.Update(earlier.Id))
	if err != nil {
		return nil, err
	}
	if unfinished != nil {
		// The earlier workflow is itself an update, and was stopped before it had found all that it keeps. It has run
		// nothing, so all the successes of the one before it still hold.
		if before, err := records.StatusOf(view, unfinished.Earlier); err == nil && before.EndedAt != nil {
			earlier = before
		}
	}
	return &wire.UpdateRecord{Earlier: earlier.Id, Version: earlier.Version}, nil
}
