package executor

import (
	"context"
	"sync/atomic"
)

// consultedContext is a function's context. It notes whether the function can have learnt of its end, since only then can
// that have cut the function's work short.
type consultedContext struct {
	context.Context
	consulted atomic.Bool
}

// Done counts whenever it is called, because the channel may be kept. Deriving a context that can be cancelled calls it.
func (c *consultedContext) Done() <-chan struct{} {
	c.consulted.Store(true)
	return c.Context.Done()
}

func (c *consultedContext) Err() error {
	err := c.Context.Err()
	if err != nil {
		c.consulted.Store(true)
	}
	return err
}
