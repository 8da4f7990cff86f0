package actors

import (
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/actors/internal/worker"
)

// These are defined in package seam, so that the actors in other packages can use them too. Their contracts are written
// there.
type (
	// Runtime is what actors run on.
	Runtime = seam.Runtime
	// Clock is the actors' only source of time.
	Clock = seam.Clock
	// Store is an ordered key-value store with atomic batches.
	Store = seam.Store
	// View is a snapshot of a [Store].
	View = seam.View
	// Link connects a worker to the leader.
	Link = seam.Link
	// LinkUp tells a worker that it is connected.
	LinkUp = seam.LinkUp
	// Received carries a frame from the other end of a [Link].
	Received = seam.Received
	// LinkMoving says that a transfer which takes time is moving.
	LinkMoving = seam.LinkMoving
	// LinkDown says that a connection has closed, or that none was made.
	LinkDown = seam.LinkDown
	// Executor runs attempts and detectors on one machine.
	Executor = seam.Executor
	// Execution is a running attempt.
	Execution = seam.Execution
)

type (
	// WorkerConfig is what a worker runs on.
	WorkerConfig = worker.WorkerConfig
	// Worker is a Worker actor as seen from outside.
	Worker = worker.Worker
)

// SpawnWorker starts a Worker, which dials until it reaches a leader.
func SpawnWorker(rt Runtime, config WorkerConfig) *Worker { return worker.Spawn(rt, config) }
