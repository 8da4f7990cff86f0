package actors

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/router"

	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	defaultPollInterval = time.Second
	// hungPolls is how many polls may pass with no verdict before that is logged.
	hungPolls = 10
)

type (
	subscribe   struct{ subscriber *actor.PID }
	unsubscribe struct{ subscriber *actor.PID }
	// publish tells the observer of a committed cancellation, for it to broadcast.
	publish struct{ cancelled *messages.Cancelled }
	poll    struct{}
)

// cancellationObserver is a CancellationObserver. It polls a workflow's detector while anyone is
// subscribed, and tells each subscriber once of a cancellation.
//
// On the leader its subscriber is the Workflow, which also commits what the detector finds. It is
// spawned only once it has work: a detector, or a cancellation. Users' actors subscribe to one on their
// own node (see [Subscriptions]), which outlives changes of leader.
//
// Each broadcast uses a new router, since editing a router's group races with its sends.
type cancellationObserver struct {
	seam.Runtime
	workflow int64
	detector *messages.Detector
	// local is nil except on the leader.
	local *localDetectors
	// since is when the deadline started to run.
	since time.Time
	// died, if set, is called with each subscriber that has stopped.
	died        func(*actor.PID)
	subscribers []*actor.PID
	cancelled   *messages.Cancelled
	poll        seam.Timer
	unanswered  int
	lastError   string
}

func (o *cancellationObserver) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case subscribe:
		o.add(ctx, message)
	case unsubscribe:
		ctx.Unwatch(message.subscriber)
		o.drop(message.subscriber)
	case *actor.Terminated:
		o.drop(message.Who)
		if o.died != nil {
			o.died(message.Who)
		}
	case publish:
		o.cancelled = message.cancelled
		o.poll.Cancel()
		o.broadcast(ctx, o.subscribers...)
	case poll:
		o.check(ctx)
	case *wire.Verdict:
		o.weigh(ctx, message)
	case *actor.Stopped:
		o.poll.Cancel()
		for _, subscriber := range o.subscribers {
			ctx.Unwatch(subscriber)
		}
	}
}

func (o *cancellationObserver) add(ctx actor.Context, s subscribe) {
	if slices.ContainsFunc(o.subscribers, s.subscriber.Equal) {
		return
	}
	o.subscribers = append(o.subscribers, s.subscriber)
	ctx.Watch(s.subscriber)
	if o.cancelled != nil {
		o.broadcast(ctx, s.subscriber)
	} else if !o.poll.IsSet() {
		o.check(ctx)
	}
}

func (o *cancellationObserver) drop(subscriber *actor.PID) {
	o.subscribers = slices.DeleteFunc(o.subscribers, subscriber.Equal)
	if len(o.subscribers) == 0 {
		o.poll.Cancel()
	}
}

// broadcast makes a router for one message, because editing a router's group races with its sends.
func (o *cancellationObserver) broadcast(ctx actor.Context, subscribers ...*actor.PID) {
	root := ctx.ActorSystem().Root
	group := root.Spawn(router.NewBroadcastGroup(subscribers...))
	root.Send(group, o.cancelled)
	root.Stop(group)
}

func (o *cancellationObserver) check(ctx actor.Context) {
	d, next := o.detector, defaultPollInterval
	if d.GetInterval() != nil {
		next = d.Interval.AsDuration()
	}
	asks := d.GetFile() != "" || d.GetFunction() != ""
	if next <= 0 || !asks && d.GetDeadline() == nil || o.cancelled != nil || len(o.subscribers) == 0 {
		return
	}
	if d.Deadline != nil {
		deadline := d.Deadline.AsDuration()
		if left := o.since.Add(deadline).Sub(o.Clock.Now()); left > 0 {
			next = min(next, left)
		} else {
			o.weigh(ctx, &wire.Verdict{Cancel: true, Reason: fmt.Sprintf("the deadline of %s passed", deadline)})
		}
	}
	if d.File != "" {
		o.ask(ctx, &wire.Check{Workflow: o.workflow, File: d.File})
	}
	if d.Function != "" {
		o.ask(ctx, &wire.Check{Workflow: o.workflow, Function: d.Function, Input: d.Input})
	}
	o.unanswered++
	if asks && o.unanswered == hungPolls {
		o.Logger.Warn("the cancellation detector hangs, or no node or worker has it; taken as not cancelled", "workflow", o.workflow)
	}
	o.poll.Set(o.Runtime, next, ctx.Self(), poll{})
}

// ask runs a check on this node if it can. Otherwise the LifecycleManager routes it to a worker that has the detector.
func (o *cancellationObserver) ask(ctx actor.Context, check *wire.Check) {
	if !o.local.has(check) {
		ctx.Send(ctx.Parent(), check)
		return
	}
	root, self := ctx.ActorSystem().Root, ctx.Self()
	o.local.start(check, func(verdict *wire.Verdict) { root.Send(self, verdict) })
}

func (o *cancellationObserver) weigh(ctx actor.Context, verdict *wire.Verdict) {
	if verdict.Error != "" && verdict.Error != o.lastError {
		o.Logger.Warn("the cancellation detector failed; taken as not cancelled", "workflow", o.workflow, "error", verdict.Error)
	}
	o.unanswered = 0
	o.lastError = verdict.Error
	if verdict.Cancel && verdict.Error == "" && len(o.subscribers) > 0 {
		ctx.Send(o.subscribers[0], cancelWanted{cmp.Or(verdict.Reason, "its cancellation detector said so")})
	}
}
