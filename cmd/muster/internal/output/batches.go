package output

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// mostBatchBytes is about how much of a watch is taken in while earlier changes are being printed.
const mostBatchBytes = 1 << 20

// Watcher hands the changes of a workflow to receive until the workflow ends.
type Watcher func(ctx context.Context, receive func(*messages.WatchResponse) error) error

// InBatches hands print all the changes that have come since its last call. Printing takes a round trip however many jobs
// have finished, so a change at a time would fall ever further behind a workflow of short jobs.
func InBatches(ctx context.Context, watch Watcher, print func([]*messages.WatchResponse) error) error {
	ctx, stop := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stop()

	changes := make(chan *messages.WatchResponse)
	batches := make(chan []*messages.WatchResponse)
	var watchErr error
	helpers.Go(func() {
		defer close(changes)
		watchErr = watch(ctx, func(change *messages.WatchResponse) error {
			select {
			case changes <- change:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	helpers.Go(func() { gather(ctx, changes, batches) })
	for batch := range batches {
		if err := print(batch); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return watchErr
}

// gather closes batches once it has passed on the last of the changes, or the context has ended.
func gather(ctx context.Context, changes <-chan *messages.WatchResponse, batches chan<- []*messages.WatchResponse) {
	defer close(batches)
	var batch []*messages.WatchResponse
	for size := 0; changes != nil || len(batch) > 0; {
		in, out := changes, batches
		if size >= mostBatchBytes {
			in = nil
		}
		if len(batch) == 0 {
			out = nil
		}
		select {
		case change, open := <-in:
			if !open {
				changes = nil
				continue
			}
			batch = append(batch, change)
			size += proto.Size(change)
		case out <- batch:
			batch, size = nil, 0
		case <-ctx.Done():
			return
		}
	}
}
