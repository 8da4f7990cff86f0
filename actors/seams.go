package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Clock is the actors' only source of time.
type Clock interface {
	// Now is the wall time. Differences between two readings are monotonic.
	Now() time.Time
	// After calls fire once d has passed, on any goroutine, unless stop is called first.
	After(d time.Duration, fire func()) (stop func())
}

// Store is an ordered key-value store with atomic batches.
type Store interface {
	// View calls read with a consistent snapshot of what is committed.
	View(read func(View) error) error
	// Commit never blocks. Batches are committed in the order of the calls, and done is called, on any
	// goroutine, once the batch is durable and visible. After an error the batch may or may not have
	// been committed. An empty batch is a barrier: it succeeds only while batch.Term leads, and only
	// once the fate of every earlier batch is settled. The store may keep the batch's bytes.
	// It must hold no lock while it calls done, which may call Commit again.
	Commit(batch *wire.Batch, done func(error))
}

// View is a snapshot of a [Store]. The bytes that it gives are valid only while it is being read.
type View interface {
	// Get gives nil for a key that is absent.
	Get(key []byte) []byte
	// Scan visits the keys from from up to but not including to, in order, while visit returns true.
	Scan(from, to []byte, visit func(key, value []byte) bool)
}

// Link connects a worker to the leader. Each end of a connection is an [actor.Process]: frames sent to its PID reach
// the other side in order and at most once, and stopping it closes the connection.
//
// There are two exceptions. The actors give each piece of [wire.Mail] between gang members a frame of its own, which may
// be overtaken, and is the only kind that may be lost while the connection lasts. Assignments, results and checkpoints
// that wait for a slow link may also be overtaken, though not by an order about the same attempt.
type Link interface {
	// Dial never blocks. It sends the worker a [*LinkUp], a [*Received] for each frame and then a
	// [*LinkDown]; or, if no leader was reached, only the [*LinkDown]. The leader's end sends the last
	// two to [Leader.PID].
	Dial(worker *actor.PID)
}

// LinkUp tells a worker that it is connected.
type LinkUp struct {
	Peer *actor.PID
}

// Received carries a frame: a [*wire.WorkerFrame] to the leader, a [*wire.LeaderFrame] to a worker.
type Received struct {
	Peer  *actor.PID
	Frame proto.Message
}

// LinkMoving tells the actor at either end that a transfer which takes time is moving, and so that the other end is
// alive. It is repeated for as long as that holds. A link that delivers at once need never send it.
type LinkMoving struct {
	Peer *actor.PID
	// Sending says that this actor's own frames are still being sent, so it is too early to treat their answers as
	// overdue.
	Sending bool
}

// LinkDown says that a connection has closed or, with no Peer, that none was made.
type LinkDown struct {
	Peer *actor.PID
	// Err is the cause, if one is known. A [*messages.Refusal] that denies the worker ends it.
	Err error
}

// Executor runs attempts and detectors on one machine. No method blocks, and any goroutine may report.
//
// One that runs resident programs also has this method, with which the Worker ends a program that has no job. It calls ended
// once, when nothing of the program is left, and also if it has no program of that number. The number is not used again.
//
//	EndProgram(number uint64, ended func())
type Executor interface {
	// Start runs an attempt. It reports any number of [*wire.Checkpoint] and [*wire.Mail] and
	// then, once nothing of the attempt is left, one [*wire.Result]. An exclusive attempt is stopped when its lease
	// ends, even if the worker is frozen, and its outcome is then lost.
	Start(assignment *wire.Assignment, lease time.Time, report func(proto.Message)) Execution
	// Check runs a detector and reports its verdict, unless the detector hangs.
	Check(check *wire.Check, report func(*wire.Verdict))
	// Quality is from 0 to 1: how much of the machine other programs leave free.
	Quality() float64
	// FreePort gives a TCP port that nothing on the machine listens on, or zero.
	FreePort() int
}

// Execution is a running attempt.
type Execution interface {
	// Stop asks the attempt to end, and forces it after its kill_after where that is possible.
	Stop(outcome messages.Outcome, reason string)
	// Renew moves the end of an exclusive attempt's lease.
	Renew(lease time.Time)
	// Saved says that the checkpoints up to this one are committed.
	Saved(sequence uint64)
	// Deliver hands a member of a gang its mail, which it must not change.
	Deliver(mail *wire.Mail)
}
