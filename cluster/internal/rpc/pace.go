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
)

const (
	// However large a message is, each stride bytes of it must be transferred within callTimeout.
	callTimeout = 30 * time.Second
	stride      = FrameSize
	// unseenRate is the bytes a second that are expected of a transfer whose progress cannot be seen. It leaves room
	// for a link of 100 kB/s to be crossed three times, or shared by three.
	unseenRate = 32 << 10
	// prefixSize is what a stream puts before each message: a byte of flags, and its length in big-endian order.
	prefixSize = 5
)

// Allowance is how long a message of this size may take to get across, where its progress cannot be seen.
func Allowance(size int) time.Duration { return callTimeout + transferTime(size) }

func transferTime(size int) time.Duration { return time.Duration(size/unseenRate) * time.Second }

// pace cuts off the caller of one call if it sends or reads too slowly. Pings cannot detect that, because the
// connection may be active while this call is stalled and holds a request's bytes or a view of the store.
type pace struct {
	controller *http.ResponseController
	// due is when the response that is being written must have been read, or zero.
	due time.Time
}

type paceKey struct{}

// paceOf returns the call's pace. For a caller that is not paced it returns nil, on which the methods set no deadline.
func paceOf(ctx context.Context) *pace {
	p, _ := ctx.Value(paceKey{}).(*pace)
	return p
}

// expectRead gives the caller the time to read a stride of a response.
func (p *pace) expectRead() {
	if p != nil {
		p.setDue(time.Now().Add(callTimeout))
	}
}

// relax removes the deadline while a stream has nothing to send.
func (p *pace) relax() {
	if p != nil {
		p.setDue(time.Time{})
	}
}

func (p *pace) setDue(due time.Time) {
	p.due = due
	_ = p.controller.SetWriteDeadline(due) // fails only if the caller has gone
}

// pacedWriter extends the deadline of a large message for as long as it makes progress. Calls share a connection, so
// each of many may get only a trickle. If those were cut off they would all start again, and none would ever finish.
type pacedWriter struct {
	http.ResponseWriter
	pace   *pace
	stride int
}

func (r pacedWriter) Write(data []byte) (written int, err error) {
	for len(data)-written > r.stride {
		n, err := r.ResponseWriter.Write(data[written:][:r.stride])
		written += n
		if err != nil {
			return written, err
		}
		if !r.pace.due.IsZero() {
			r.pace.expectRead()
		}
	}
	n, err := r.ResponseWriter.Write(data[written:])
	return written + n, err
}

// Flush ignores an error, which the next write reports.
func (r pacedWriter) Flush() { _ = r.pace.controller.Flush() }

// body is a request's body, held to its pace.
type body struct {
	io.ReadCloser
	pace  *pace
	taken int64
}

func (p *pace) hold(r *http.Request) *body {
	b := &body{ReadCloser: r.Body, pace: p}
	b.extend()
	return b
}

func (b *body) extend() {
	_ = b.pace.controller.SetReadDeadline(time.Now().Add(callTimeout))
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	before := b.taken
	b.taken += int64(n)
	switch {
	case err == io.EOF:
		_ = b.pace.controller.SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.pace.expectRead()
		err = connect.NewError(connect.CodeDeadlineExceeded, fmt.Errorf("the request is over the limit of %v to arrive, which starts anew with each %d KiB",
			callTimeout, stride>>10))
	case b.taken/stride > before/stride:
		b.extend()
	}
	return n, err
}
