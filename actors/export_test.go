package actors

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/commit"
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

// LatchOf gives the Latch of a change that a message brings the Journal, or nil.
func LatchOf(message any) *commit.Latch {
	if c, is := message.(*change); is {
		return c.latch
	}
	return nil
}

// LoseLatch takes the Latch out of a message to the Prorater, as a bug might.
func LoseLatch(message any) {
	if update, is := message.(*queueUpdate); is {
		update.latch = nil
	}
}

// Removes reports whether a message brings the Journal a change of Retention's.
func Removes(message any) bool {
	c, is := message.(*change)
	if is {
		_, is = c.then.(removed)
	}
	return is
}

// IsRetentionTick reports whether a message has Retention look for what has expired.
func IsRetentionTick(message any) bool { return message == retentionTick{} }

// SubmitsNamed reports whether a message holds the submit of a workflow with this name.
func SubmitsNamed(message any, name string) bool {
	var calls []*call
	switch message := message.(type) {
	case submits:
		calls = message
	case *change:
		list, _ := message.then.(submitsCommitted)
		for _, admitted := range list {
			calls = append(calls, admitted.call)
		}
	}
	return slices.ContainsFunc(calls, func(c *call) bool { return c.request.(*submission).plan.Name() == name })
}

// IsCall reports whether a message is a request on its way to an actor.
func IsCall(message any) bool {
	_, is := message.(*call)
	return is
}

// BlamedFor gives the reason and the message that the supervisor sees, when an actor that has received the first of
// some nested messages panics over the last.
func BlamedFor(reason any, nested ...any) (seenReason, blamed any) {
	defer func() { seenReason, blamed = evidenceOf(recover(), nested[0]) }()
	for _, message := range nested[1:] {
		defer blamePanicOn(message)
	}
	panic(reason)
}

// IsScheduledRun reports whether a message carries the submit for a due time.
func IsScheduledRun(message any) bool {
	_, is := message.(*scheduledRun)
	return is
}
