package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"connectrpc.com/connect"

	"github.com/muster/muster/messages"
)

const (
	// A message has callTimeout to get across, and a large one as much more as it takes at slowestBytesRate.
	callTimeout      = 30 * time.Second
	slowestBytesRate = 128 << 10
	// stride is how much of a response must be read to earn it callTimeout anew.
	stride = 64 << 10
	// prefixSize is what a stream puts before each message.
	prefixSize = 5
)

// Allowance is how long a message of this size may take to get across.
func Allowance(size int) time.Duration {
	return callTimeout + time.Duration(size/slowestBytesRate)*time.Second
}

// pace cuts off the caller of one call if it sends or reads too slowly. Pings cannot tell: its connection may be
// lively while this call stands still, and holds a request's bytes or a view of the store.
type pace struct {
	controller *http.ResponseController
	// due is when the response that is being written must have been read, or zero.
	due time.Time
}

type paceKey struct{}

// paceOf gives nil, which sets no deadline, for a caller that may take its time.
func paceOf(ctx context.Context) *pace {
	p, _ := ctx.Value(paceKey{}).(*pace)
	return p
}

// expectRead gives the caller the time to read a response of this size.
func (p *pace) expectRead(size int) {
	if p != nil {
		p.setDue(time.Now().Add(Allowance(size)))
	}
}

// relax is for while a stream has nothing to send.
func (p *pace) relax() {
	if p != nil {
		p.setDue(time.Time{})
	}
}

func (p *pace) setDue(due time.Time) {
	p.due = due
	_ = p.controller.SetWriteDeadline(due) // fails only if the caller has gone
}

// pacedWriter keeps a large message going for as long as it moves. Calls share a connection, so each of many may get only
// a trickle; if those were cut off, they would all start again and none would ever end.
type pacedWriter struct {
	http.ResponseWriter
	pace *pace
}

func (r pacedWriter) Write(data []byte) (written int, err error) {
	for len(data)-written > stride {
		n, err := r.ResponseWriter.Write(data[written:][:stride])
		if written += n; err != nil {
			return written, err
		}
		if later := time.Now().Add(callTimeout); !r.pace.due.IsZero() && later.After(r.pace.due) {
			r.pace.setDue(later)
		}
	}
	n, err := r.ResponseWriter.Write(data[written:])
	return written + n, err
}

// Flush leaves an error to the next write.
func (r pacedWriter) Flush() { _ = r.pace.controller.Flush() }

// body is that of a request, held to its pace and its limit. Connect alone would read all of an endless one, to report
// its size.
type body struct {
	io.ReadCloser
	pace            *pace
	start           time.Time
	declared, taken int64
}

func (p *pace) hold(r *http.Request) *body {
	b := &body{ReadCloser: r.Body, pace: p, start: time.Now(), declared: r.ContentLength}
	b.extend()
	return b
}

func (b *body) extend() {
	_ = b.pace.controller.SetReadDeadline(b.start.Add(Allowance(int(b.taken))))
}

func (b *body) Read(p []byte) (int, error) {
	if max(b.declared, b.taken) > messages.MaxRequest+prefixSize {
		return 0, b.refuse(connect.CodeResourceExhausted, fmt.Errorf("the request is over the limit of %d MiB", messages.MaxRequest>>20))
	}
	n, err := b.ReadCloser.Read(p)
	before := b.taken
	switch b.taken += int64(n); {
	case err == io.EOF:
		_ = b.pace.controller.SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = b.refuse(connect.CodeDeadlineExceeded, fmt.Errorf("the request is over the limit of %v to arrive, and a second more for each %d KiB",
			callTimeout, slowestBytesRate>>10))
	case b.taken/slowestBytesRate > before/slowestBytesRate:
		b.extend()
	}
	return n, err
}

func (b *body) refuse(code connect.Code, cause error) error {
	b.pace.expectRead(0)
	return connect.NewError(code, cause)
}
