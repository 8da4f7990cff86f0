package output

import (
	"context"
	"errors"

	"github.com/muster/muster/messages"
)

// Logs are read ahead of their turn, many at once, so that a far cluster costs a round trip for each window of them and
// not for each one. These limits bound the memory that it takes.
const (
	windowLogs  = 2048
	windowBytes = 2 << 20
	// A log that is longer than longestAhead is not read ahead, but streamed when its turn comes.
	longestAhead = windowBytes / 4
	// unsizedAhead is the room that is set aside for a log of unknown length.
	unsizedAhead = 16 << 10
)

// receiver takes a piece of a log.
type receiver func(stderr bool, data []byte) error

// reader hands over the rest of a log.
type reader func(receiver) error

// turn is a log's place in the order of printing.
type turn struct {
	weight int
	ahead  *readAhead // nil if the log is only read in its turn
	print  func() error
}

// window is the logs that wait to be printed, oldest first.
type window struct {
	turns []turn
	bytes int
}

// enqueue has print called in the log's turn, with a way to read it. It prints earlier logs until there is room.
func (p *Printer) enqueue(ctx context.Context, l *log, print func(reader) error) error {
	room := l.roomAhead()
	t := turn{weight: room + l.footprint()}
	for len(p.window.turns) >= windowLogs || len(p.window.turns) > 0 && p.window.bytes+t.weight > windowBytes {
		if err := p.printOldest(); err != nil {
			return err
		}
	}
	request := l.request()
	read := func(ctx context.Context, receive func(*messages.ReadLogResponse) error) error {
		return p.logReader().Read(ctx, p.Client, request, receive)
	}
	if room > 0 {
		t.ahead = startReadAhead(ctx, room, read)
	}
	t.print = func() error {
		return print(func(receive receiver) error {
			if t.ahead.fitted() {
				return t.ahead.replay(l, receive)
			}
			return read(ctx, func(piece *messages.ReadLogResponse) error {
				l.offset = piece.NextOffset
				return receive(piece.Stderr, piece.Data)
			})
		})
	}
	p.window.turns = append(p.window.turns, t)
	p.window.bytes += t.weight
	return nil
}

// printOldest gives up the rest of the window if it fails.
func (p *Printer) printOldest() error {
	t := p.window.turns[0]
	p.window.turns[0] = turn{}
	p.window.turns = p.window.turns[1:]
	p.window.bytes -= t.weight
	var err error
	if !t.ahead.arrived() {
		// Flush first, so that output which is already here is not delayed by the wait for this log.
		err = p.flushBuffer()
	}
	if err == nil {
		err = t.print()
	}
	if err != nil {
		t.ahead.abandon()
		for _, later := range p.window.turns {
			later.ahead.abandon()
		}
		p.window = window{}
	}
	return err
}

// errTooLong ends the reading ahead of a log that has outgrown its room.
var errTooLong = errors.New("the log is too long to hold")

// readAhead is the rest of a log, held in memory. Its methods take nil for a log that is not read ahead.
type readAhead struct {
	cancel context.CancelFunc
	// The other fields are complete once done is closed.
	done chan struct{}
	data []byte
	// switches are the places in data at which the stream changes, starting from stdout.
	switches   []int32
	nextOffset int64
	err        error
}

func startReadAhead(ctx context.Context, room int, read func(context.Context, func(*messages.ReadLogResponse) error) error) *readAhead {
	ctx, cancel := context.WithCancel(ctx)
	a := &readAhead{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(a.done)
		defer cancel()
		a.err = read(ctx, func(piece *messages.ReadLogResponse) error {
			if len(a.data)+len(piece.Data) > room {
				return errTooLong
			}
			if onStderr := len(a.switches)%2 == 1; piece.Stderr != onStderr {
				a.switches = append(a.switches, int32(len(a.data)))
			}
			a.data = append(a.data, piece.Data...)
			a.nextOffset = piece.NextOffset
			return nil
		})
	}()
	return a
}

func (a *readAhead) arrived() bool {
	if a == nil {
		return false
	}
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// fitted waits for the read ahead, and reports whether the log fitted its room, so that it need not be read again.
func (a *readAhead) fitted() bool {
	if a == nil {
		return false
	}
	<-a.done
	return !errors.Is(a.err, errTooLong)
}

// replay hands over what was read, and ends as the read did.
func (a *readAhead) replay(l *log, receive receiver) error {
	l.offset = max(l.offset, a.nextOffset)
	var start int32
	for run, end := range append(a.switches, int32(len(a.data))) {
		if end > start {
			if err := receive(run%2 == 1, a.data[start:end]); err != nil {
				return err
			}
		}
		start = end
	}
	return a.err
}

func (a *readAhead) abandon() {
	if a != nil {
		a.cancel()
		<-a.done
	}
}
