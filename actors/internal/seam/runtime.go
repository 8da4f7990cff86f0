package seam

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
)

// Runtime is what actors run on.
type Runtime struct {
	System *actor.ActorSystem
	Clock  Clock
	Logger hclog.Logger
	// Seed decides every choice that is left to chance.
	Seed uint64
	// Mailbox is nil except in a simulation, which delivers messages itself.
	Mailbox actor.MailboxProducer
	// Dispatcher is Proto.Actor's default if nil.
	Dispatcher actor.Dispatcher
}

// Options makes an actor run on this runtime: with its mailbox, and with receive timeouts on its clock.
func (rt Runtime) Options() []actor.PropsOption {
	return []actor.PropsOption{rt.mailbox(), WithReceiveTimeout(rt.Clock)}
}

func (rt Runtime) mailbox() actor.PropsOption {
	if rt.Mailbox == nil {
		return actor.WithMailbox(actor.UnboundedLockfree())
	}
	return actor.WithMailbox(rt.Mailbox)
}

// Props builds the Props for an actor on this runtime. Every spawn must use it, because children do not inherit their
// parent's options.
func Props(rt Runtime, produce actor.Producer, options ...actor.PropsOption) *actor.Props {
	return actor.PropsFromProducer(produce, append([]actor.PropsOption{rt.mailbox(), actor.WithDispatcher(rt.Dispatcher)}, options...)...)
}

// SpawnRoot starts an actor that is restarted however often it panics.
func SpawnRoot(rt Runtime, name string, produce actor.Producer) *actor.PID {
	return rt.System.Root.SpawnPrefix(Props(rt, produce, actor.WithGuardian(actor.RestartingSupervisorStrategy())), name)
}

// Timer is a message that an actor has asked to be sent later. The zero value is not set.
type Timer struct{ stop func() }

// Set schedules message in place of any earlier one. If the earlier one has already been sent, it still arrives.
func (t *Timer) Set(rt Runtime, d time.Duration, to *actor.PID, message any) {
	t.Cancel()
	t.stop = rt.Clock.After(d, func() { rt.System.Root.Send(to, message) })
}

// IsSet reports whether the timer has been set and not cancelled. It stays set after it has fired.
func (t *Timer) IsSet() bool { return t.stop != nil }

// Cancel unsets the timer. A message that has already been sent still arrives.
func (t *Timer) Cancel() {
	if t.stop != nil {
		t.stop()
		t.stop = nil
	}
}
