package worker

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// progressive is an execution that may say how far it has come.
type progressive interface {
	// Progress gives nil if it has not.
	Progress() *messages.Progress
}

// newProgress gives what a running task says of itself, unless the leader has heard that in this session. A hello does not
// count as heard, because the leader ignores one that is repeated.
func (t *task) newProgress(welcomed bool) *messages.Progress {
	execution, is := t.execution.(progressive)
	if !is {
		return nil
	}
	progress := execution.Progress()
	switch {
	case progress == nil:
	case !welcomed:
		t.heardProgress = nil
	case proto.Equal(progress, t.heardProgress):
		return nil
	default:
		t.heardProgress = progress
	}
	return progress
}
