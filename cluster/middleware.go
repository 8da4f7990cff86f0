package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages/wire"
)

// Middleware wraps an attempt at a function, or at a member of an iteration, for tracing, metrics and the like. It calls
// next with ctx or a context derived from it, and what it returns is the attempt's error. [Attempt] says what is being
// called. A panic passes through it, and one of its own fails the attempt as a function's does.
//
// If it returns nil in place of a function's error, the job succeeds with the zero value. If it returns nil though the
// function was not called or has not returned, or in place of an iteration's error, the attempt fails.
type Middleware func(ctx context.Context, next func(context.Context) error) error

// Wrap gives a handler that runs inside the middleware, for when only some of the Funcs should. Those of [Config] and
// [WorkerConfig] go around it. A detector is left as it is.
func (m Middleware) Wrap(handler Handler) Handler { return wrapped{handler, []Middleware{m}} }

// wrapped is a handler inside middleware, of which the first is outermost.
type wrapped struct {
	inner      Handler
	middleware []Middleware
}

type middlewareKey struct{}

// middlewareOf gives the middleware that a routine is to call its function through. It travels in the context because
// it belongs inside the routine, where errors are still Go values and the context has its attempt.
func middlewareOf(ctx context.Context) []Middleware {
	middleware, _ := ctx.Value(middlewareKey{}).([]Middleware)
	return middleware
}

func (w wrapped) Routine() actors.Routine {
	routine := w.inner.Routine()
	run := routine.Run
	if run == nil || len(w.middleware) == 0 {
		return routine
	}
	routine.Run = func(ctx context.Context, assignment *wire.Assignment, post actors.Post) *wire.Result {
		all := slices.Concat(middlewareOf(ctx), w.middleware)
		return run(context.WithValue(ctx, middlewareKey{}, all), assignment, post)
	}
	return routine
}

func checkMiddleware(middleware []Middleware) error {
	if slices.ContainsFunc(middleware, func(m Middleware) bool { return m == nil }) {
		return invalid("one of the Middleware is nil")
	}
	return nil
}

var (
	errForeignContext = errors.New("a middleware gave next a context that is not derived from the one that it was given")
	errNoResult       = errors.New("a middleware returned nil, but the function has not returned; call next, and return an error after a panic")
)

// body is what a routine calls.
type body struct {
	run func(context.Context, *attempt) ([]byte, error)
	// zero gives the result for when a middleware drops an error. It is nil for an iteration, which cannot go on without a
	// member, whatever is made of its error.
	zero func() ([]byte, error)
}

// call runs the body inside the middleware that ctx carries.
func (b body) call(ctx context.Context, a *attempt) ([]byte, error) {
	middleware := middlewareOf(ctx)
	if len(middleware) == 0 {
		return b.run(ctx, a)
	}
	type answer struct {
		value []byte
		err   error
	}
	// A middleware may call next several times, or on a goroutine that it does not wait for.
	var latest atomic.Pointer[answer]
	call := func(ctx context.Context) error {
		if ctx == nil || attemptOf(ctx) != a {
			return Permanent(errForeignContext)
		}
		latest.Store(nil)
		value, err := b.run(ctx, a)
		latest.Store(&answer{value, err})
		return err
	}
	for _, m := range slices.Backward(middleware) {
		next := call
		call = func(ctx context.Context) error { return m(ctx, next) }
	}
	if err := call(ctx); err != nil {
		return nil, err
	}
	got := latest.Load()
	switch {
	case got == nil:
		return nil, errNoResult
	case got.err == nil:
		return got.value, nil
	case b.zero == nil:
		return nil, got.err
	}
	return b.zero()
}
