package rpc

import (
	"context"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/messages"
)

// caller is the holder of the token behind a request, however many servers have passed it on.
type caller struct {
	token string
	kind  credentials.Kind
}

type callerKey struct{}

// OnBehalfOf makes the calls to other servers under ctx carry a token. Each checks it for itself, so a server that has
// missed a rotation cannot let an old token through to the leader.
func OnBehalfOf(ctx context.Context, token string, kind credentials.Kind) context.Context {
	return context.WithValue(ctx, callerKey{}, caller{token, kind})
}

func callerOf(ctx context.Context) caller {
	if c, ok := ctx.Value(callerKey{}).(caller); ok {
		return c
	}
	return caller{kind: credentials.Server}
}

// CallerKind is the kind of token behind the request being served. A server, and the program that embeds it, need
// none, and count as [credentials.Server].
func CallerKind(ctx context.Context) credentials.Kind { return callerOf(ctx).kind }

// untilReplaced gives a context that also ends when the token is replaced.
func untilReplaced(ctx context.Context, pass credentials.Pass) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(pass.Life, func() { cancel(context.Cause(pass.Life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// explainEnd returns the replacement of the token as the error, if that is why a stream failed.
func explainEnd(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); err != nil && messages.CodeOf(cause) == messages.Refusal_CODE_DENIED {
		return cause
	}
	return err
}
