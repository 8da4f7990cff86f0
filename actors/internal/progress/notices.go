package progress

import (
	"fmt"
	"slices"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// countNotices keeps the sum in the workflow's status, so that a summary need not read every job.
func (w *Workflow) countNotices(result *wire.Result) {
	if len(result.Notices) == 0 {
		return
	}
	before := w.status.Notices
	first := slices.Clone(before.GetFirst())
	for _, notice := range result.Notices[:min(len(result.Notices), messages.MaxNotices-len(first))] {
		first = append(first, Clip(notice))
	}
	w.status.Notices = &messages.Notices{Count: before.GetCount() + int64(len(result.Notices)), First: first}
}

// clipNotices limits the number and length of an attempt's notices, since a worker may send anything.
func clipNotices(notices []string) (kept []string) {
	for i, notice := range notices {
		if i == messages.MaxNotices-1 && len(notices) > messages.MaxNotices {
			return append(kept, fmt.Sprintf("and %d more", len(notices)-i))
		}
		kept = append(kept, Clip(notice))
	}
	return kept
}
