package cluster

import "github.com/muster/muster/actors"

// Handler is Go code to register with a node or worker: what [Func] and [Detector] give.
type Handler interface {
	// Routine is how a worker, real or simulated, runs it. Programs have no need to call it.
	Routine() actors.Routine
}
