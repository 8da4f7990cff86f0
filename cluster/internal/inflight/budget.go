package inflight

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/messages"
)

// Patience is how long a message waits for room at one stage. It is well below the 30 s after which a caller gives up on a
// call that has not moved.
const Patience = 10 * time.Second

// Budget is the room for one stage of the messages' way. It is safe for concurrent use. A nil Budget has no bound.
type Budget struct {
	what   string
	limits Limits
	lanes  [laneCount]*semaphore.Weighted
}

// NewBudget makes a budget. Its refusals say that the server is at its limit of so many MiB of what.
func NewBudget(what string, limits Limits) *Budget {
	b := &Budget{what: what, limits: limits}
	for lane := range laneCount {
		b.lanes[lane] = semaphore.NewWeighted(int64(limits.of(lane)))
	}
	return b
}

// Room is a part of a budget. The zero value is no room, and may be released too.
type Room struct {
	lane  *semaphore.Weighted
	bytes int
}

// Counts reports whether there is anything to release.
func (r *Room) Counts() bool { return r.bytes > 0 }

// Release gives the room back. Calling it again does nothing.
func (r *Room) Release() { r.Shrink(0) }

// Shrink gives back what is over size.
func (r *Room) Shrink(size int) {
	if size < r.bytes {
		r.lane.Release(int64(r.bytes - size))
		r.bytes = size
	}
}

// Try takes room at once, or gives a refusal for which [IsBusy] is true.
func (b *Budget) Try(size int) (Room, error) {
	return b.Await(context.Background(), size, time.Time{})
}

// Await is Try that waits until the deadline, behind the earlier messages of its lane.
func (b *Budget) Await(ctx context.Context, size int, deadline time.Time) (Room, error) {
	if b == nil {
		return Room{}, nil
	}
	lane, bytes := b.limits.charge(size)
	if lane == uncounted {
		return Room{}, nil
	}
	room := Room{b.lanes[lane], bytes}
	if room.lane.TryAcquire(int64(bytes)) {
		return room, nil
	}
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	switch {
	case room.lane.Acquire(waiting, int64(bytes)) == nil:
		return room, nil
	case ctx.Err() != nil:
		return Room{}, ctx.Err()
	}
	return Room{}, Busy("%d MiB of %s", b.limits.of(lane)>>20, b.what)
}

// busyField marks the refusals that [Busy] gives.
const busyField = "memory"

// Busy is the refusal of a message for which there is no room. The arguments name the limit. Clients of every release
// retry its code.
func Busy(format string, args ...any) *messages.Refusal {
	refusal := messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the server is at its limit of "+format+"; try again", args...)
	refusal.Field = busyField
	return refusal
}

// IsBusy reports whether a call was refused by [Busy], which says nothing against its connection or its server.
func IsBusy(err error) bool {
	refusal, _ := errors.AsType[*messages.Refusal](err)
	return refusal.GetCode() == messages.Refusal_CODE_UNAVAILABLE && refusal.GetField() == busyField
}
