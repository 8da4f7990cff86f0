package actors

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors/internal/seam"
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
	return []actor.PropsOption{seam.WithMailbox(rt.inner()), seam.WithReceiveTimeout(rt.Clock)}
}

func (rt Runtime) inner() seam.Runtime {
	return seam.Runtime{System: rt.System, Clock: rt.Clock, Logger: rt.Logger, Seed: rt.Seed, Mailbox: rt.Mailbox, Dispatcher: rt.Dispatcher}
}

// NewSystem makes an actor system that logs to logger and opens no port or file.
func NewSystem(logger hclog.Logger) *actor.ActorSystem {
	system := actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(logBridge{logger}) }),
		// Proto.Actor logs dead letters with their payloads, so a count of zero turns that off. The interval is short
		// because the throttle's goroutine lives that long.
		actor.WithDeadLetterThrottleCount(0),
		actor.WithDeadLetterThrottleInterval(time.Millisecond),
	)
	compactRegistry(system.ProcessRegistry)
	return system
}

// compactRegistry leaves a new registry one bucket, which is itself 32 maps. Proto.Actor spreads names over 1,024 such
// buckets, so that every spawn, first message and stop of a Job would miss the processor's cache several times.
func compactRegistry(registry *actor.ProcessRegistryValue) {
	buckets := registry.LocalPIDs.LocalPIDs
	for _, other := range buckets[1:] {
		other.IterCb(buckets[0].Set)
	}
	registry.LocalPIDs.LocalPIDs = slices.Clone(buckets[:1])
}

// logBridge passes Proto.Actor's log on to an hclog.Logger. Anything below a warning is only detail here, and is logged
// at trace level.
type logBridge struct{ logger hclog.Logger }

func (b logBridge) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || b.logger.IsTrace()
}

func (b logBridge) Handle(_ context.Context, record slog.Record) error {
	level, logger := hclog.Trace, b.logger
	if record.Level >= slog.LevelWarn {
		level = hclog.Warn
	}
	for attr := range record.Attrs {
		logger = logger.With(attr.Key, attr.Value)
	}
	logger.Log(level, record.Message)
	return nil
}

func (b logBridge) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		b.logger = b.logger.With(attr.Key, attr.Value)
	}
	return b
}

func (b logBridge) WithGroup(name string) slog.Handler { return logBridge{b.logger.Named(name)} }
