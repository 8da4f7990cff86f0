package records

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

// ItemPiece gives stored bytes that hold every value of the jobs from index to last, so that a search can rule them all out
// without decoding any. They are nil if the items of those jobs are not stored in one piece as they are shown.
func ItemPiece(view View, workflow int64, step *plan.Step, index int64) (encoded []byte, last int64, err error) {
	table := step.OnlyUpload()
	if step.HasLateItems() {
		table, err = lateItemsTable(view, workflow, step.Origin())
	}
	if err != nil || table == "" || step.IsGang() || step.IsFunction() != step.Origin().IsFunction() {
		return nil, messages.MaxJobs, err
	}
	last = index
	view.Scan(piece(table, (index-1)*step.ItemsPerJob()), Table(table).End(), func(key, value []byte) bool {
		if whole := (LastID(key) + 1) / step.ItemsPerJob(); whole >= index {
			encoded, last = value, whole
		}
		return false
	})
	return encoded, last, nil
}
