package cluster

import (
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
)

// newRuntime makes a system unless it is given one. release shuts down only a system that it made.
func newRuntime(system *actor.ActorSystem, logger hclog.Logger) (rt actors.Runtime, release func()) {
	rt = actors.Runtime{System: system, Clock: systemClock{}, Logger: orSilent(logger), Seed: rand.Uint64()}
	if system != nil {
		return rt, func() {}
	}
	rt.System = actors.NewSystem(rt.Logger)
	return rt, rt.System.Shutdown
}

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
