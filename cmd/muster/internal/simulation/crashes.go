package simulation

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/muster/muster/testkit"
)

var errTooManyStrikes = errors.New("too many crashes")

// crashWorkers strikes workers at random. The context that it gives ends when it has struck too often.
//
// It has its own source of chance, so that one seed gives two workflows the same crashes.
func (p Pool) crashWorkers(sim *testkit.Sim, pool *testkit.Pool, crashes *int64) context.Context {
	ctx, giveUp := context.WithCancelCause(sim.Context())
	random, down, strikes := rand.New(rand.NewPCG(p.Seed, 1)), make([]bool, p.Workers), 0
	var strike func()
	next := func() {
		sim.After(time.Duration(min(random.ExpFloat64()*float64(p.FailEvery), float64(testkit.Forever/2))), strike)
	}
	strike = func() {
		strikes++
		if strikes > maxStrikes {
			giveUp(errTooManyStrikes)
			return
		}
		if i := random.IntN(p.Workers); !down[i] {
			down[i], *crashes = true, *crashes+1
			pool.Worker(i).Crash()
			sim.After(p.DownFor, func() {
				down[i] = false
				pool.Worker(i).Start()
			})
		}
		next()
	}
	next()
	return ctx
}
