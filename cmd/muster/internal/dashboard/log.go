package dashboard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// logWindow is about how far behind the end of a log a reader may be before it skips ahead, in bytes.
const logWindow = 128 << 10

// downloadPatience is how long a download waits for a server that holds a part of it. A browser waits for longer.
const downloadPatience = 30 * time.Second

// errEnough ends a stream early.
var errEnough = errors.New("enough")

// logTail is the bytes of a log from From up to Next. From is past the offset asked for if something was skipped.
type logTail struct {
	From   int64      `json:"from"`
	Next   int64      `json:"next"`
	Pieces []logPiece `json:"pieces"`
	// Trouble says that a part is missing.
	Trouble string `json:"trouble"`
	// Again says that the part may yet come, as its server is down, so the page should read the log anew.
	Again bool `json:"again"`
}

type logPiece struct {
	Stderr bool `json:"stderr"`
	// Data is left for the page to decode, as a character may be split between two replies.
	Data []byte `json:"data"`
}

func (t *logTail) add(stderr bool, data []byte) {
	if last := len(t.Pieces) - 1; last < 0 || t.Pieces[last].Stderr != stderr {
		t.Pieces = append(t.Pieces, logPiece{Stderr: stderr, Data: []byte{}})
	}
	last := &t.Pieces[len(t.Pieces)-1]
	last.Data = append(last.Data, data...)
}

func (c call) logRequest(offset, size int64) *messages.ReadLogRequest {
	attempt, _ := strconv.ParseUint(c.query.Get("attempt"), 10, 64)
	return &messages.ReadLogRequest{Workflow: c.id, Attempt: attempt, Offset: offset, Size: size}
}

func tailLog(ctx context.Context, c call) (*logTail, error) {
	from, err := nearEnd(ctx, c, c.number("offset"))
	if err != nil {
		return nil, err
	}
	tail := &logTail{From: from, Next: from, Pieces: []logPiece{}}
	err = messages.Stream(ctx, c, c.logRequest(from, c.number("size")), func(piece *messages.ReadLogResponse) error {
		if missing := piece.NextOffset - int64(len(piece.Data)) - tail.Next; missing > 0 {
			// The page shows Trouble only until its next request, so also put a marker in the text, where it stays with
			// the gap.
			tail.add(true, fmt.Appendf(nil, "\n[muster: %d bytes cannot be read here]\n", missing))
		}
		tail.add(piece.Stderr, piece.Data)
		tail.Next = piece.NextOffset
		if tail.Next-from > 2*logWindow {
			return errEnough
		}
		return nil
	})
	if refusal, _ := errors.AsType[*messages.Refusal](err); refusal.GetCode() == messages.Refusal_CODE_DATA_LOSS {
		tail.Trouble = explain(err)
		tail.Again = len(refusal.GetUnreached()) > 0
	} else if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return tail, nil
}

// nearEnd gives offset or, if the log goes on far beyond it, an offset one or two windows before the end. Nothing states
// the length of a log that is growing or was cut, so it is searched for.
func nearEnd(ctx context.Context, c call, offset int64) (int64, error) {
	low, rising := offset, true
	for stride := int64(logWindow); stride >= logWindow; {
		err := messages.Stream(ctx, c, c.logRequest(low+stride, 0), func(*messages.ReadLogResponse) error { return errEnough })
		switch {
		case errors.Is(err, errEnough):
			low += stride
		case err == nil || messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS:
			rising = false
		default:
			return 0, err
		}
		if rising {
			stride *= 2
		} else {
			stride /= 2
		}
	}
	return max(offset, low-logWindow), nil
}

// writeLog writes both streams, byte for byte.
func writeLog(ctx context.Context, c call, out io.Writer) error {
	logs := &cluster.LogReader{OutputWait: downloadPatience}
	return logs.Read(ctx, c, c.logRequest(0, c.number("size")), func(piece *messages.ReadLogResponse) error {
		_, err := out.Write(piece.Data)
		return err
	})
}
