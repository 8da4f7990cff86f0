// Package testkit runs actors, and whole Muster clusters, on one thread in virtual time. A seed decides
// every order and every fault, so a failure replays exactly, and hours pass in seconds.
//
// # A cluster
//
// [Explore] runs a scenario once for each seed. The [Pool] in it is Muster's own leader and workers, on
// a simulated disk and network, and takes the same calls as a real node:
//
//	func TestSurvivesALostWorker(t *testing.T) {
//		testkit.Explore(t, 200, func(sim *testkit.Sim) {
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
// and all work must finish. A wait that can never end fails at once, saying what is stuck.
//
// Faults are methods of [Pool] and [Worker], and [Pool.Chaos] draws them at random. [Run] runs one seed
// outside a test.
//
// # Your functions
//
// What is given to [Funcs] really runs, one function at a time. It gives way when it waits in
// cluster.Sleep, in another of Muster's calls, or on ctx.Done(), and it must make those calls from its
// own goroutine. Real timers, sockets and locks are outside the simulation: a function that waits for
// one fails the test, with its stack. Commands do not run; [Commands] says what each would do.
//
// # Your actors
//
// [Sim.Spawn] starts any Proto.Actor actor, with its children, receive timeouts and supervision.
// [Sim.Step] delivers one message, [Sim.Advance] lets time pass, and a [Probe] expects a message,
// silence or an actor's end:
//
//	counter := sim.Spawn(actor.PropsFromProducer(newCounter))
//	probe := testkit.NewProbe[int](sim)
//	probe.Request(counter, "how many?")
//	require.Equal(sim, 0, probe.Expect())
//	probe.ExpectSilence(time.Hour)
//
// Proto.Actor's futures, scheduler and backoff go by real time. In their place use [Probe.Request],
// [Sim.After] and [Sim.OneForOne].
package testkit
