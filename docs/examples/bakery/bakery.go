package main

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// order asks the counter for a loaf. The counter answers with a string that says what became of it.
type order struct {
	Loaf  string
	Takes time.Duration
}

// callOff tells the counter that a loaf is no longer wanted.
type callOff struct{ Loaf string }

var bake = cluster.Func("bake", func(ctx context.Context, o order) (string, error) {
	select {
	case <-time.After(o.Takes):
		return o.Loaf + " is ready", nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}, cluster.CPUs(0))

// ovens is what the actors need of a cluster. A node and a simulated pool both have it.
type ovens interface {
	cluster.Client
	SubscribeCancellation(workflow int64, subscriber *actor.PID) (stop func(), err error)
}

// counterProps makes the actor that takes orders. It gives each to a clerk, and restarts a clerk that fails.
func counterProps(ctx context.Context, ovens ovens) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor {
		return &counter{ctx: ctx, ovens: ovens, clerks: map[string]*actor.PID{}}
	}, actor.WithSupervisor(actor.NewExponentialBackoffStrategy(time.Hour, time.Second)))
}

type counter struct {
	ctx    context.Context
	ovens  ovens
	clerks map[string]*actor.PID
}

func (c *counter) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case order:
		customer := ctx.Sender()
		c.clerks[message.Loaf] = ctx.Spawn(actor.PropsFromProducer(func() actor.Actor {
			return &clerk{ctx: c.ctx, ovens: c.ovens, order: message, customer: customer}
		}))
	case callOff:
		if clerk := c.clerks[message.Loaf]; clerk != nil {
			ctx.Forward(clerk)
		}
	}
}

// clerk sees one order through.
type clerk struct {
	ctx      context.Context
	ovens    ovens
	order    order
	customer *actor.PID
	job      *cluster.Future[string]
}

// baked is how the job ended.
type baked struct {
	news string
	err  error
}

func (c *clerk) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		c.start(ctx)
	case callOff:
		must(c.job.Cancel(c.ctx, "the customer called"))
	case *messages.Cancelled:
		c.finish(ctx, c.order.Loaf+" is off: "+message.Reason)
	case baked:
		if message.err == nil {
			c.finish(ctx, message.news)
		} else if !errors.Is(message.err, cluster.ErrCancelled) {
			c.finish(ctx, c.order.Loaf+" is burnt: "+message.err.Error())
		}
	}
}

// start submits the job under a key, so that a clerk that is restarted finds the same one.
func (c *clerk) start(ctx actor.Context) {
	job, err := bake.Submit(c.ctx, c.ovens, c.order, cluster.Key(c.order.Loaf))
	must(err)
	c.job = job
	root, self := ctx.ActorSystem().Root, ctx.Self()
	_, err = c.ovens.SubscribeCancellation(job.ID(), self)
	must(err)
	go func() {
		news, err := job.Wait(c.ctx)
		root.Send(self, baked{news, err})
	}()
}

func (c *clerk) finish(ctx actor.Context, news string) {
	ctx.Send(c.customer, news)
	ctx.Stop(ctx.Self())
}

// must leaves an error to the actor's supervisor.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
