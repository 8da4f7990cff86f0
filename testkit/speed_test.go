package testkit_test

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/testkit"
)

// BenchmarkExplore runs a seed for each iteration.
func BenchmarkExplore(b *testing.B) {
	b.Run("an hour of 2,400 jobs", func(b *testing.B) {
		testkit.Explore(b, b.N, func(sim *testkit.Sim) {
			pool := sim.Cluster(testkit.Workers(10), testkit.Like(testkit.Machine{CPUs: 4}), testkit.Funcs(Square), testkit.JobsTake(time.Minute))
			_, _ = Square.Map(sim.Context(), pool, make([]int, 2400))
		})
	})
	b.Run("a thousand messages", func(b *testing.B) {
		testkit.Explore(b, b.N, func(sim *testkit.Sim) {
			sim.Send(sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
				if n, is := ctx.Message().(int); is && n < 1000 {
					ctx.Send(ctx.Self(), n+1)
				}
			})), 1)
			sim.Settle()
		})
	})
}
