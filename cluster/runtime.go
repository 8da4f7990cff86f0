package cluster

import (
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/gopool"
)

// newRuntime makes a system unless it is given one. release shuts down only a system that it made.
func newRuntime(system *actor.ActorSystem, logger hclog.Logger) (rt actors.Runtime, release func()) {
	d := &dispatcher{}
	rt = actors.Runtime{System: system, Clock: systemClock{}, Logger: orSilent(logger), Seed: rand.Uint64(), Dispatcher: d}
	if system != nil {
		return rt, d.Close
	}
	rt.System = actors.NewSystem(rt.Logger)
	return rt, func() {
		rt.System.Shutdown()
		d.Close()
	}
}

type dispatcher struct{ gopool.Pool }

func (d *dispatcher) Schedule(f func()) { d.Go(f) }

// Throughput is how many messages an actor handles before it yields.
func (*dispatcher) Throughput() int { return 4096 }

func orSilent(logger hclog.Logger) hclog.Logger {
	if logger == nil {
		return hclog.NewNullLogger()
	}
	return logger
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) After(d time.Duration, fire func()) (stop func()) {
	timer := time.AfterFunc(d, fire)
	return func() { timer.Stop() }
}
