package resume

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// startDiffers reports whether the workflow given would start at another time than the stored one. Leaving out a start
// time that has passed makes no difference.
func startDiffers(stored *messages.GetWorkflowResponse, given *messages.Workflow) bool {
	if given.StartIn == nil && given.StartAt == nil {
		start := stored.Status.GetStartsAt()
		return start != nil && start.AsTime().After(time.Now())
	}
	return !proto.Equal(stored.Spec.StartIn, given.StartIn) || !proto.Equal(stored.Spec.StartAt, given.StartAt)
}
