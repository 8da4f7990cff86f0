package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/messages"
)

// NewObserver gives a CancellationObserver with no leader around it.
func NewObserver(rt Runtime, detector *messages.Detector) actor.Actor {
	return &cancellationObserver{Runtime: rt.inner(), detector: detector}
}

func Subscribe(pid *actor.PID) any   { return subscribe{pid} }
func Unsubscribe(pid *actor.PID) any { return unsubscribe{pid} }

// Offers reports whether a message offers the Prorater jobs of the workflow.
func Offers(message any, workflow int64) bool {
	update, is := message.(*queueUpdate)
	return is && update.Workflow == workflow && len(update.Offers) > 0
}

// Orders reports whether a message tells a Slave of attempts of the workflow.
func Orders(message any, workflow int64) bool {
	told, is := message.(*orders)
	return is && told.list[0].attempt.Workflow == workflow
}

// Changes reports whether a message brings the Journal a change that the workflow's actor made.
func Changes(message any, workflow int64) bool {
	c, is := message.(*change)
	if !is {
		return false
	}
	then, is := c.then.(*committed)
	return is && then.status.Id == workflow
}

// Submits reports whether a message brings the Journal a submit.
func Submits(message any) bool {
	c, is := message.(*change)
	if is {
		_, is = c.then.(submitsCommitted)
	}
	return is
}

// IsPass reports whether a message has the Prorater make a pass.
func IsPass(message any) bool { return message == runPass{} }

// IsRoutine reports whether a message is one that comes whatever work there is.
func IsRoutine(message any) bool {
	switch message.(type) {
	case runPass, groupDone, pulse:
		return true
	}
	return false
}
