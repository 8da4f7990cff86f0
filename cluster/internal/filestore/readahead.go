package filestore

import (
	"context"
	"io"
	"sync"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// filesAhead is the most files of one request that are open in a bucket at once.
const filesAhead = 32

// opener opens the files of one request to read, in order. Each costs a round trip to a bucket, so there it opens several at once.
type opener struct {
	store     Store
	hashes    []wire.Hash
	positions []*messages.FilePosition
	// ahead holds the files that are open, starting with the next.
	ahead []opened
}

type opened struct {
	content io.ReadCloser
	size    int64
	err     error
}

// open gives the file with the next number, of which no more than budget bytes may be read. The budget must not grow.
func (o *opener) open(ctx context.Context, i int, budget int64) (io.ReadCloser, int64, error) {
	bucket, isBucket := o.store.(Bucket)
	if !isBucket {
		return o.store.Open(ctx, o.hashes[i], o.positions[i].GetOffset())
	}
	if len(o.ahead) == 0 {
		o.ahead = make([]opened, min(filesAhead, len(o.hashes)-i))
		var opening sync.WaitGroup
		for j := range o.ahead {
			opening.Go(func() {
				file := &o.ahead[j]
				file.content, file.size, file.err = bucket.OpenRange(ctx, o.hashes[i+j], o.positions[i+j].GetOffset(), budget)
			})
		}
		opening.Wait()
	}
	next := o.ahead[0]
	o.ahead = o.ahead[1:]
	return next.content, next.size, next.err
}

// close closes the files that were not asked for after all.
func (o *opener) close() {
	for _, file := range o.ahead {
		if file.err == nil {
			_ = file.content.Close()
		}
	}
}
