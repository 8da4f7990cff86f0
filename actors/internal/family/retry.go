package family

import (
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// ShouldRetry decides what becomes of a child that its parent submits again. last is about the submit before this one.
//
// An attempt retries a child once at most, so repeating the call changes nothing. A cancellation by a user or a detector
// stands until the parent is itself retried on request, or else each of its retries would undo it.
func ShouldRetry(child *messages.WorkflowStatus, last, this *wire.ChildRecord) bool {
	switch {
	case this.Attempt <= last.GetAttempt():
		return false
	case child.State == messages.State_STATE_CANCELLED:
		return last.GetCancelledByJob() || this.Revival > last.GetRevival()
	}
	return child.State == messages.State_STATE_FAILED || child.Counts.GetFailed() > 0
}
