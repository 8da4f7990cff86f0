package replicas

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/messages/wire"
)

// lease returns once no order that is or was on its way can remove the files.
func (l *Leader) lease(ctx context.Context, hashes []wire.Hash) error {
	l.mu.Lock()
	l.active = true
	l.leases.Use(hashes)
	l.mu.Unlock()
	if l.Shared && len(l.Cluster.Servers()) > 1 {
		// A shared store has no fence, so the last order of the leader before this one may be in force until it expires.
		if wait := orderLife - time.Since(l.began); wait > 0 && !sleep(ctx, wait) {
			return ctx.Err()
		}
	}
	return l.await(ctx, func() bool {
		return len(l.condemned) == 0 || !slices.ContainsFunc(hashes, func(hash wire.Hash) bool { return l.condemned[hash] })
	})
}

// hold is the files that one attempt has sent, or has been told that it may reuse.
type hold struct {
	hashes map[wire.Hash]struct{}
	runs   func() bool
}

// HoldWhile keeps files for as long as an attempt runs, which may be longer than a lease if it has much to send or its
// link is slow. Call it before asking about them. runs must report true until the attempt's outcome is committed.
func (l *Leader) HoldWhile(attempt uint64, hashes []wire.Hash, runs func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.holds[attempt]
	if h == nil {
		h = &hold{hashes: map[wire.Hash]struct{}{}, runs: runs}
		l.holds[attempt] = h
	}
	for _, hash := range hashes {
		h.hashes[hash] = struct{}{}
	}
}

// vouchPatience bounds the wait in [Leader.Vouch], which holds up a worker's link.
const vouchPatience = time.Second

// Vouch is for the outputs in an attempt's result as that arrives. It keeps them until the result is committed, and reports
// false if this leader may have removed one. That can be so only for a file that the attempt sent to an earlier leader, so
// nearly always it asks no store.
func (l *Leader) Vouch(ctx context.Context, attempt uint64, hashes []wire.Hash) bool {
	l.mu.Lock()
	if h := l.holds[attempt]; h != nil {
		hashes = slices.DeleteFunc(hashes, func(hash wire.Hash) bool {
			_, held := h.hashes[hash]
			return held
		})
	}
	l.leases.Use(hashes)
	untouched := len(hashes) == 0 || l.orders == 0 && len(l.condemned) == 0
	l.mu.Unlock()
	if untouched {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, vouchPatience)
	defer cancel()
	unsafe, err := l.secureAll(ctx, hashes)
	return err == nil && len(unsafe.absent)+len(unsafe.copying) == 0
}

// releaseHolds forgets the attempts that have ended. A view that is taken afterwards has their results.
func (l *Leader) releaseHolds() {
	l.mu.Lock()
	holds := maps.Clone(l.holds)
	l.mu.Unlock()
	maps.DeleteFunc(holds, func(_ uint64, h *hold) bool { return h.runs() })
	l.mu.Lock()
	defer l.mu.Unlock()
	for attempt := range holds {
		delete(l.holds, attempt)
	}
}

// Pause stops all removal until resume is called. An order that is already on its way names no file that a view taken
// after Pause needs.
func (l *Leader) Pause() (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pauses++
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pauses--
	})
}
