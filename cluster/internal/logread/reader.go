// Package logread reads a log in order, and waits for the parts that lie on a server which is out of reach. A server
// uses it to ride out a quick restart for every caller, and a client to wait for longer, whatever its server's release.
//
// Logs are read ahead by the client, many calls at once, and not through a call for many logs. That way a new client is as
// quick with released servers. For the same reason the waiting for a server that is down needs nothing of a server but the
// offsets of what it sends.
package logread

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
	pauseGrowth  = 1.5
	pauseJitter  = 0.2
)

// Try makes one try at a request. Like the API's ReadLog, it passes over what it cannot read, and says so at the end.
type Try func(ctx context.Context, request *messages.ReadLogRequest, receive func(*messages.ReadLogResponse) error) error

// Reader reads logs. It may be used from many goroutines.
type Reader struct {
	// Patience is the longest wait for a part of a log.
	Patience time.Duration
	// Waiting, unless nil, is called before each pause, and ends the wait by returning false.
	Waiting func(cause error, waited time.Duration) bool
	// Outages is shared by the reads that are to wait for a server only once between them.
	Outages *Outages
}

// Read hands receive the log, each byte once and in order. It passes over a part only when that is lost or the wait for
// it is over, and then ends with the refusal that says so.
func (r Reader) Read(ctx context.Context, try Try, request *messages.ReadLogRequest, receive func(*messages.ReadLogResponse) error) error {
	if request.GetOffset() < 0 || request.GetSize() < 0 {
		return try(ctx, request, receive)
	}
	c := &cursor{try: try, request: request, receive: receive, next: request.GetOffset()}
	var lost losses
	var current *wait
	for {
		before, inGap := c.next, c.next < c.gapEnd
		err := c.advance(ctx)
		if current != nil && c.next > before {
			current.start = time.Now()
		}
		switch {
		case c.receiveErr != nil:
			return c.receiveErr
		case errors.Is(err, errGap):
			continue
		case err != nil && messages.CodeOf(err) != messages.Refusal_CODE_DATA_LOSS:
			return err
		}

		servers := unreached(err)
		if current != nil {
			r.Outages.endAllBut(current.servers, servers)
		}
		if len(servers) > 0 {
			if current == nil {
				current = newWait()
			}
			current.servers = servers
			if r.pause(ctx, current, err) {
				continue
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}

		current = nil
		lost.add(err)
		if !inGap {
			return lost.err()
		}
		c.next = max(c.next, c.gapEnd)
	}
}

// wait is the state of waiting for one part.
type wait struct {
	start   time.Time
	pauses  backoff.ExponentialBackOff
	servers []string
}

func newWait() *wait {
	return &wait{start: time.Now(), pauses: backoff.ExponentialBackOff{
		InitialInterval: firstPause, Multiplier: pauseGrowth, MaxInterval: longestPause, RandomizationFactor: pauseJitter,
	}}
}

// pause waits until it is time for another try, and reports whether to make one.
func (r Reader) pause(ctx context.Context, w *wait, cause error) bool {
	waited := time.Since(w.start)
	left := r.Patience - max(waited, r.Outages.youngest(w.servers, r.Patience))
	if left <= 0 || r.Waiting != nil && !r.Waiting(cause, waited) {
		return false
	}
	select {
	case <-time.After(min(left, w.pauses.NextBackOff())):
		return true
	case <-ctx.Done():
		return false
	}
}

// isDown matches the message with which the first release names a server that it could not reach, as it has no field
// for that.
var isDown = regexp.MustCompile(`the server at (\S+) is down`)

// unreached gives the servers that may yet give what err says is missing.
func unreached(err error) []string {
	refusal, _ := errors.AsType[*messages.Refusal](err)
	if servers := refusal.GetUnreached(); len(servers) > 0 {
		return servers
	}
	var servers []string
	for _, match := range isDown.FindAllStringSubmatch(refusal.GetMessage(), -1) {
		servers = append(servers, match[1])
	}
	return servers
}

// losses is the parts of one log that were passed over.
type losses struct {
	first *messages.Refusal
	count int
}

func (l *losses) add(err error) {
	refusal, ok := errors.AsType[*messages.Refusal](err)
	if !ok {
		return
	}
	if l.count == 0 {
		l.first = refusal
	}
	l.count++
}

func (l *losses) err() error {
	switch l.count {
	case 0:
		return nil
	case 1:
		return l.first
	}
	all := proto.CloneOf(l.first)
	all.Message += "; more is missing further on"
	return all
}
