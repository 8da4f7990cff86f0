package logread

import (
	"context"
	"errors"

	"github.com/muster/muster/messages"
)

// errGap ends a try in which the server has skipped a part of the log.
var errGap = errors.New("a part is missing")

// cursor is a place in a log. It never moves past a part that it was not sent.
type cursor struct {
	try     Try
	request *messages.ReadLogRequest
	receive func(*messages.ReadLogResponse) error

	// next is the offset of the first byte that has not been handed over.
	next int64
	// gapEnd is where the log was seen to go on after a missing part. It has a meaning only while it is past next.
	gapEnd     int64
	receiveErr error
}

// advance makes one try, which ends with errGap if it finds a new gap. Inside a known gap it requests only the gap,
// because a server says why a part is missing only after it has sent everything else that was requested.
func (c *cursor) advance(ctx context.Context) error {
	request := &messages.ReadLogRequest{
		Workflow: c.request.GetWorkflow(), Attempt: c.request.GetAttempt(), Offset: c.next, Size: c.request.GetSize(), AskAll: c.request.GetAskAll(),
	}
	if c.next < c.gapEnd {
		request.Size = c.gapEnd
	}
	return c.try(ctx, request, func(piece *messages.ReadLogResponse) error {
		start := piece.GetNextOffset() - int64(len(piece.GetData()))
		switch {
		case start > c.next && start == c.gapEnd:
			// A client that ignores the size has passed over the same part again, and will never say why.
			return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "%d bytes of the log cannot be read", start-c.next)
		case start > c.next:
			c.gapEnd = start
			return errGap
		}
		c.next = piece.GetNextOffset()
		c.receiveErr = c.receive(piece)
		return c.receiveErr
	})
}
