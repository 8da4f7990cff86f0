package actors

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/blame"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file holds the LifecycleManager's work as a supervisor: finding the workflow, worker or request to blame for a
// panic, and acting against it. Package blame decides when to act.

var errTrialPassed = errors.New("the leader is looking for the cause of a panic")

// HandleFailure makes the LifecycleManager its children's supervisor.
func (m *lifecycleManager) HandleFailure(_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, message any) {
	if m.registry == nil {
		return
	}
	// If the child serves one workflow, that workflow is blamed. Other children serve many, so the message that they
	// were handling is the better evidence.
	reason, message = evidenceOf(reason, actor.UnwrapEnvelopeMessage(message))
	culprit := m.ownerOf(child)
	if culprit.Workflow == 0 {
		culprit = cmp.Or(m.culpritOf(message), culprit)
	}
	m.panics.Charge(m.leader.rt.Clock.Now(), culprit, fmt.Sprint(reason))
	m.startRebuild(supervisor.(actor.Context), fmt.Errorf("the %s actor panicked: %v", m.registry.childAt(child).kind, reason))
}

// panicOver is a panic with the message that caused it, which need not be the one that the actor had just received.
type panicOver struct{ reason, message any }

// blamePanicOn is deferred by an actor that handles one message of a list, or one that it had put aside. The innermost
// use wins.
func blamePanicOn(message any) {
	switch reason := recover().(type) {
	case nil:
	case panicOver:
		panic(reason)
	default:
		panic(panicOver{reason, message})
	}
}

// evidenceOf gives a panic's own reason and the message to blame, undoing blamePanicOn.
func evidenceOf(reason, received any) (ownReason, message any) {
	if over, is := reason.(panicOver); is {
		return over.reason, over.message
	}
	return reason, received
}

// chargeOwnPanic records a panic of the LifecycleManager itself, and then panics again. It is deferred around each
// message, because the guardian that restarts the LifecycleManager does not tell it what went wrong.
func (m *lifecycleManager) chargeOwnPanic(message any) {
	reason := recover()
	if reason == nil {
		return
	}
	reason, message = evidenceOf(reason, message)
	m.panics.Charge(m.leader.rt.Clock.Now(), cmp.Or(m.building, m.culpritOf(message)), fmt.Sprint(reason))
	m.ownPanicCharged = true
	panic(reason)
}

// restartAfterPanic starts a rebuild after the LifecycleManager's own panic. It first records the panic if
// chargeOwnPanic has not, which happens when the panic came from outside Receive.
func (m *lifecycleManager) restartAfterPanic(ctx actor.Context) {
	cause := errors.New("the LifecycleManager panicked")
	if !m.ownPanicCharged {
		m.panics.Charge(m.leader.rt.Clock.Now(), blame.Culprit{}, cause.Error())
	}
	m.ownPanicCharged = false
	m.startRebuild(ctx, cause)
}

// ownerOf gives the workflow or the worker that a child stands for, if it stands for one.
func (m *lifecycleManager) ownerOf(child *actor.PID) blame.Culprit {
	if m.registry == nil {
		return blame.Culprit{}
	}
	is := m.registry.childAt(child)
	return blame.Culprit{Workflow: is.workflow, Worker: is.worker}
}

// culpritOfOnly gives the request of a list that has only one. Nothing tells which of several is to blame.
func culpritOfOnly[T any](list []T, callOf func(T) *call) blame.Culprit {
	if len(list) != 1 || callOf(list[0]) == nil {
		return blame.Culprit{}
	}
	return callOf(list[0]).culprit
}

// culpritOf gives the workflow, the worker or the request that a message is about, if it is about one.
func (m *lifecycleManager) culpritOf(message any) (culprit blame.Culprit) {
	switch message := message.(type) {
	case *queueUpdate:
		culprit.Workflow = message.Workflow
	case workflowRetired:
		culprit.Workflow = message.status.Id
	case publish:
		culprit.Workflow = message.cancelled.Workflow
	case *orders:
		culprit.Workflow = message.workflow
	case forGang:
		culprit.Workflow = message.gang.workflow
	case gangEnded:
		culprit.Workflow = message.gang.workflow
	case *wire.Check:
		culprit.Workflow = message.Workflow
	case runCheck:
		culprit.Workflow = message.check.Workflow
	case placement.Presence:
		culprit.Worker = message.Info.GetName()
	case memberChanged:
		culprit.Worker = message.name
	case mailFrom:
		culprit.Worker = message.worker.GetName()
	case *Received:
		culprit.Worker = m.senderOf(message)
	case *call:
		culprit = message.culprit
	case answer:
		culprit = message.call.culprit
	case *scheduledRun:
		culprit = message.call.culprit
	case scheduleCommitted:
		if message.call != nil {
			culprit = message.call.culprit
		}
	case pieceCommitted:
		culprit = message.call.culprit
	case forFollower:
		culprit = message.call.culprit
	case removed:
		if message.call != nil {
			culprit = message.call.culprit
		}
	case submits:
		culprit = culpritOfOnly(message, func(c *call) *call { return c })
	case submitsCommitted:
		culprit = culpritOfOnly(message, func(s *admittedSubmit) *call { return s.call })
	case spawnWorkflows:
		culprit = culpritOfOnly(message, func(s workflowSpawn) *call { return s.call })
	case drain:
		culprit = message.call.culprit
	case *change:
		culprit = cmp.Or(m.culpritOf(message.then), m.ownerOf(message.to), blame.Culprit{Worker: message.event.GetName()})
	}
	return culprit
}

func (m *lifecycleManager) senderOf(received *Received) string {
	if l := m.links[received.Peer.GetId()]; l != nil && l.name != "" {
		return l.name
	}
	frame, _ := received.Frame.(*wire.WorkerFrame)
	return frame.GetHello().GetInfo().GetName()
}

func (m *lifecycleManager) verdict(culprit blame.Culprit) string {
	return m.panics.Verdict(m.leader.rt.Clock.Now(), culprit)
}

// refusalOf returns the reason why a request must not reach the actors, or nil. The error is deliberately not of a kind
// that makes clients retry.
func (m *lifecycleManager) refusalOf(c *call) error {
	if err := m.panics.GaveUp(); err != nil {
		return err
	}
	if verdict := m.verdict(c.culprit); verdict != "" && c.culprit.Request != "" {
		return fmt.Errorf("internal error: this request is refused for %s, as over it the leader's actors %s", blame.Sentence, verdict)
	}
	return nil
}

// rejectionOf says why a worker may not join, or gives nil.
func (m *lifecycleManager) rejectionOf(name string) error {
	if verdict := m.verdict(blame.Culprit{Worker: name}); verdict != "" {
		return fmt.Errorf("internal error: worker %q is turned away for %s, as over it the leader's actors %s", name, blame.Sentence, verdict)
	}
	return nil
}

// disown strips everything but the name from the record of a worker that has been blamed for repeated panics, because
// what the worker reported about itself may be the cause. Its Slave then times out, gives up its jobs as for any lost
// worker, and deletes the record.
func (m *lifecycleManager) disown(record *wire.WorkerRecord) {
	if err := m.rejectionOf(record.Info.GetName()); err != nil {
		m.leader.rt.Logger.Error("turning a worker away", "cause", err)
		record.Info = &messages.WorkerInfo{Name: record.Info.GetName(), Ephemeral: true}
	}
}

// giveUp reports that the rest of the term will have no children. Reads still work, as they need no actors, and workers
// keep their jobs running.
func (m *lifecycleManager) giveUp(err error) {
	m.leader.rt.Logger.Error("not rebuilding the leader's actors again", "cause", err)
	m.leader.watchers.Close(err)
	if tell := m.leader.config.GaveUp; tell != nil {
		tell(err)
	}
}
