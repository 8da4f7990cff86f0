package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/messages"
)

// NewObserver gives a CancellationObserver with no leader around it.
func NewObserver(rt Runtime, detector *messages.Detector) actor.Actor {
	return &cancellationObserver{Runtime: rt, detector: detector}
}

func Subscribe(pid *actor.PID) any   { return subscribe{pid} }
func Unsubscribe(pid *actor.PID) any { return unsubscribe{pid} }
