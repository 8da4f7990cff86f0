package transfer

import (
	"context"
	"sync"
)

// call is one that is on its way, about the spans of files that it carries or asks for.
type call[R any] struct {
	spans []span
	done  chan struct{}
	// response and err are set before done closes.
	response R
	err      error
}

// span is part of a file, which it names by its index in the transfer.
type span struct {
	file         int
	offset, size int64
}

func (s span) end() int64 { return s.offset + s.size }

func (s span) nextFile() span { return span{file: s.file + 1} }

func costOf(spans []span) (bytes int64) {
	for _, s := range spans {
		bytes += fileCost + s.size
	}
	return bytes
}

// pipeline keeps a few calls on their way, and gives their responses in order.
type pipeline[R any] struct {
	// pace is nil if the calls are made inline.
	pace    *Pace
	ctx     context.Context
	cancel  context.CancelFunc
	calls   []*call[R]
	running sync.WaitGroup
}

func newPipeline[R any](ctx context.Context, options Options) *pipeline[R] {
	if options.Inline {
		return &pipeline[R]{ctx: ctx, cancel: func() {}}
	}
	p := &pipeline[R]{pace: options.Pace}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

// callSize is the most bytes that the next call should carry.
func (p *pipeline[R]) callSize() int64 {
	if p.pace == nil {
		return maxWindow / callsAtOnce
	}
	return p.pace.callSize()
}

// enter waits for the room to make a call, which must then be either started or abandoned.
func (p *pipeline[R]) enter(spans []span) error {
	if p.pace == nil {
		return p.ctx.Err()
	}
	return p.pace.enter(p.ctx, costOf(spans))
}

func (p *pipeline[R]) abandon(spans []span) {
	if p.pace != nil {
		p.pace.leave(costOf(spans))
	}
}

func (p *pipeline[R]) start(spans []span, do func(context.Context) (R, error)) {
	c := &call[R]{spans: spans, done: make(chan struct{})}
	p.calls = append(p.calls, c)
	if p.pace == nil {
		c.response, c.err = do(p.ctx)
		close(c.done)
		return
	}
	p.running.Go(func() {
		defer close(c.done)
		c.err = p.pace.measure(costOf(spans), func() (err error) {
			c.response, err = do(p.ctx)
			return err
		})
	})
}

func (p *pipeline[R]) isEmpty() bool { return len(p.calls) == 0 }

// hasRoom reports whether to start another call before taking a response.
func (p *pipeline[R]) hasRoom() bool {
	if p.isEmpty() {
		return true
	}
	select {
	case <-p.calls[0].done:
		return false
	default:
		return len(p.calls) < callsAtOnce
	}
}

// next waits for the oldest call.
func (p *pipeline[R]) next() *call[R] {
	c := p.calls[0]
	p.calls = append(p.calls[:0], p.calls[1:]...)
	<-c.done
	return c
}

// close ends the calls that are left.
func (p *pipeline[R]) close() {
	p.cancel()
	p.running.Wait()
}
