// Package testkit runs actors, and whole Muster clusters, in virtual time. A seed decides
// every order and every fault, so a failure replays exactly, and hours pass in seconds.
//
// # A cluster
//
// [Check] runs a scenario once for each seed. The [Pool] in it is Muster's own leader and workers, on
// a simulated disk and network, and takes the same calls as a real node:
//
//	func TestSurvivesALostWorker(t *testing.T) {
//		testkit.Check(t, 200, func(sim *testkit.Sim) {
//			pool := sim.Cluster(testkit.Workers(3), testkit.Funcs(Square), testkit.JobsTake(time.Minute))
//			batch, _ := Square.Map(sim.Context(), pool, []int{1, 2, 3})
//			sim.Advance(30 * time.Second)
//			pool.Worker(0).Crash()
//			pool.RestartLeader()
//			squares, err := batch.Wait(sim.Context()) // runs virtual time forward
//			require.NoError(sim, err)
//			require.Equal(sim, []int{1, 4, 9}, squares)
//		})
//	}
//
// Assert on sim, not on t: a failure then prints what happened, its seed, and the command that replays
// it. Muster's own promises are checked at every step. When the scenario returns, all faults are healed
// and all work must finish. A wait that can never end fails, saying what is stuck.
//
// Faults are methods of [Pool] and [Worker], and [Pool.Chaos] draws them at random. A failure then
// also says which of those it needs.
//
// # Your functions
//
// What is given to [Funcs] or [FuncsFrom] really runs, and may sleep and wait as it does in production.
// Commands do not run; [Commands] says what each would do.
//
// # Your actors
//
// [Sim.Spawn] starts any Proto.Actor actor, with its children, futures, timers and routers.
// [Sim.Step] delivers one message, [Sim.Advance] lets time pass, and a [Probe] expects a message,
// silence or an actor's end:
//
//	counter := sim.Spawn(actor.PropsFromProducer(newCounter))
//	probe := testkit.NewProbe[int](sim)
//	probe.Request(counter, "how many?")
//	require.Equal(sim, 0, probe.Expect())
//	probe.ExpectSilence(time.Hour)
//
// # With real time
//
// Under [Explore], and under [Run], which runs one seed outside a test, only the testkit's own clock is
// virtual. In place of Go's timers and Proto.Actor's futures, scheduler and supervisors, use cluster.Sleep,
// [Sim.After], [Probe.Request] and [Sim.OneForOne] there.
package testkit
