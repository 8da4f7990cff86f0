package link

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// maxBacklogged is about how much memory one worker's frames may take in the leader's mailboxes. A worker normally
	// has less than half of that in flight, so reading from the link stops only if a worker floods it or the leader is
	// stuck.
	maxBacklogged = messages.MaxWorkerFrame
	// frameOverhead is about what an empty frame takes in memory, and entryOverhead an empty entry of one of its lists.
	frameOverhead = 256
	entryOverhead = 128
)

// backlog bounds what one link has put into mailboxes, which have no bound of their own.
type backlog struct {
	bytes atomic.Int64
	// grown wakes drain, and shrunk wakes a reader that is waiting in add.
	grown, shrunk chan struct{}

	mu sync.Mutex
	// rooms is what the frames take of the budget that all links share.
	rooms []inflight.Room
}

func newBacklog() *backlog {
	return &backlog{grown: make(chan struct{}, 1), shrunk: make(chan struct{}, 1)}
}

// add counts a frame of this size that has been sent to the actors, and returns once there is room for another.
func (b *backlog) add(ctx context.Context, frame *wire.WorkerFrame, size int) error {
	if b.bytes.Add(int64(size+frameOverhead+entries(frame)*entryOverhead)) > maxBacklogged/2 {
		signal(b.grown)
	}
	for b.bytes.Load() > maxBacklogged {
		select {
		case <-b.shrunk:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// keep takes over the room of frames that have been sent to the actors, and releases it once they are handled.
func (b *backlog) keep(room *inflight.Room) {
	if !room.Counts() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rooms = append(b.rooms, *room)
	*room = inflight.Room{}
	signal(b.grown)
}

func (b *backlog) takeRooms() []inflight.Room {
	b.mu.Lock()
	defer b.mu.Unlock()
	rooms := b.rooms
	b.rooms = nil
	return rooms
}

func releaseAll(rooms []inflight.Room) {
	for i := range rooms {
		rooms[i].Release()
	}
}

// drain takes frames off the count once the actors have handled them. It runs on its own goroutine, so that the reader
// can pass heartbeats on while it waits. catchUp must return once the actors have handled everything that was sent
// before the call.
func (b *backlog) drain(ctx context.Context, catchUp func() error) error {
	for {
		select {
		case <-b.grown:
		case <-ctx.Done():
			return nil
		}
		sent, rooms := b.bytes.Load(), b.takeRooms()
		err := catchUp()
		releaseAll(rooms)
		if err != nil {
			return err
		}
		b.bytes.Add(-sent)
		signal(b.shrunk)
	}
}

func entries(frame *wire.WorkerFrame) int {
	report := frame.GetReport()
	followers := 0
	for _, result := range report.GetResults() {
		followers += max(len(result.GetFollowers().GetAttempts()), len(result.GetFollowers().GetValues()))
	}
	return followers + len(frame.GetHello().GetHeartbeat().GetHeld()) + len(frame.GetHeartbeat().GetHeld()) +
		len(report.GetResults()) + len(report.GetCheckpoints()) + len(report.GetVerdicts()) + len(report.GetMail()) + len(report.GetStarted())
}
