// Package seam holds what every actor needs in order to run on a real or a simulated clock and mailbox.
package seam

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
)

// Clock is actors.Clock.
type Clock interface {
	Now() time.Time
	After(d time.Duration, fire func()) (stop func())
}

// Runtime is actors.Runtime, for the packages that actors imports.
type Runtime struct {
	System     *actor.ActorSystem
	Clock      Clock
	Logger     hclog.Logger
	Seed       uint64
	Mailbox    actor.MailboxProducer
	Dispatcher actor.Dispatcher
}

// WithMailbox gives an actor this runtime's kind of mailbox.
func WithMailbox(rt Runtime) actor.PropsOption {
	if rt.Mailbox == nil {
		return actor.WithMailbox(actor.UnboundedLockfree())
	}
	return actor.WithMailbox(rt.Mailbox)
}

// Props builds the Props for an actor on this runtime. Every spawn must use it, because children do not inherit their
// parent's options.
func Props(rt Runtime, produce actor.Producer, options ...actor.PropsOption) *actor.Props {
	return actor.PropsFromProducer(produce, append([]actor.PropsOption{WithMailbox(rt), actor.WithDispatcher(rt.Dispatcher)}, options...)...)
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
