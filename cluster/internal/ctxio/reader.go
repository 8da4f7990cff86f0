// Package ctxio lets a context end the reading of a large file.
package ctxio

import (
	"context"
	"io"
)

// Reader gives a reader that fails with the context's cause once that has ended. It does not interrupt a read that has begun.
func Reader(ctx context.Context, source io.Reader) io.Reader { return reader{ctx, source} }

type reader struct {
	ctx    context.Context
	source io.Reader
}

func (r reader) Read(buffer []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.source.Read(buffer)
}
