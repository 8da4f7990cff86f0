package replicas

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// orderFiles is the most files in one order to remove them.
	orderFiles = 256
	// orderLife is how long an order holds, from before the barrier that shows its sender to lead.
	orderLife = 5 * time.Second
	// doubtTime is how long a shared store is taken to go on with an order that it has not answered.
	doubtTime = time.Minute
)

// sweep removes the spare files that are over the bound, and then the records for reuse that are of no more use.
func (l *Leader) sweep(o *round) error {
	l.mu.Lock()
	spare := o.census.Spare(&l.leases, o.since)
	l.mu.Unlock()
	excess := spare.Excess(l.SpareBytes, o.shortOf)
	// Until a whole lease has passed, any file may be under one that an earlier leader gave.
	if o.since < 0 && !l.Private {
		o.unfinished = len(excess) > 0
		excess = nil
	}
	var failure error
	for hashes := range slices.Chunk(excess, orderFiles) {
		failure = l.order(o, hashes)
		if failure != nil || o.paused {
			break
		}
	}
	if errors.Is(failure, filestore.ErrNotKeeper) {
		// The server says why nothing is removed. The records for reuse must still keep to their bound.
		failure = nil
	}
	if o.removed > 0 {
		l.Logger.Debug("spare files were removed", "files", o.removed)
	}
	if failure != nil {
		return failure
	}
	began := time.Now()
	// A silent server may have any file, but the records that are over their bound go all the same.
	failure = l.Cluster.DropReuses(l.life, func(hash wire.Hash) bool { return len(o.silent) == 0 && l.isGone(o, hash) })
	o.took += time.Since(began)
	return failure
}

// order has every server whose files were listed remove those of the files that nobody has asked about meanwhile. Only
// a failure of the leader's own store is an error: another server's files are left for a later round.
func (l *Leader) order(o *round, hashes []wire.Hash) error {
	ctx, cancel := context.WithTimeout(l.life, orderLife)
	defer cancel()
	if err := l.Cluster.Barrier(ctx); err != nil {
		return err
	}
	hashes = l.condemn(o, hashes)
	if len(hashes) == 0 {
		return nil
	}
	faults := make([]error, len(o.members))
	var calls sync.WaitGroup
	for i, r := range o.members {
		if listing := o.listings[i]; listing != nil {
			calls.Go(func() {
				_, faults[i] = callOnce[*protocol.RemoveCopiesResponse](ctx, r, func(fence *protocol.Fence) Request {
					return &protocol.RemoveCopiesRequest{Fence: fence, Incarnation: listing.GetIncarnation(), Hashes: rawHashes(hashes)}
				})
			})
		}
	}
	calls.Wait()
	if l.Shared && isUnanswered(faults[0]) {
		// A shared store has no fence. It could say that it has one of the files, and remove it a moment later.
		sleep(l.life, doubtTime)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.condemned = nil
	l.orders++
	l.notify()
	for i, err := range faults {
		if err != nil {
			o.listings[i] = nil
			o.unfinished = true
		}
	}
	if faults[0] != nil {
		return faults[0]
	}
	o.removed += len(hashes)
	for _, hash := range hashes {
		o.census.Drop(hash)
	}
	return nil
}

// isUnanswered reports whether a request that ended in this error may yet take effect.
func isUnanswered(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE
}

// condemn makes questions about the files wait, and leaves out those that have come into use since the round began.
func (l *Leader) condemn(o *round, hashes []wire.Hash) []wire.Hash {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pauses > 0 {
		o.unfinished, o.paused = true, true
		return nil
	}
	hashes = slices.DeleteFunc(hashes, func(hash wire.Hash) bool {
		// A want that outlasts its lease could end well after the removal, and a new caller might be given that answer.
		return l.leases.UsedSince(hash, o.since) || slices.ContainsFunc(o.members, func(r *replica) bool { return r.wants[hash] != nil })
	})
	l.condemned = make(map[wire.Hash]bool, len(hashes))
	for _, hash := range hashes {
		l.condemned[hash] = true
	}
	return hashes
}
