package link

import "context"

// pipe is a stream within the process. It passes messages on as they are, so neither end may change one.
type pipe[In, Out any] struct {
	ctx context.Context
	in  <-chan *In
	out chan<- *Out
}

// newPipe makes both ends of a stream that lasts as long as the context.
func newPipe[A, B any](ctx context.Context) (pipe[A, B], pipe[B, A]) {
	a, b := make(chan *A), make(chan *B)
	return pipe[A, B]{ctx, a, b}, pipe[B, A]{ctx, b, a}
}

func (p pipe[In, Out]) Receive() (*In, error) {
	select {
	case message := <-p.in:
		return message, nil
	case <-p.ctx.Done():
		return nil, context.Cause(p.ctx)
	}
}

func (p pipe[In, Out]) Send(message *Out) error {
	select {
	case p.out <- message:
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}
