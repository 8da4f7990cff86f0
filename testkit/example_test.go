package testkit_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/testkit"
)

var Square = cluster.Func("square", func(ctx context.Context, n int) (int, error) {
	return n * n, nil
}, cluster.Retries(2))

// A batch outlives a worker and a leader. In a test, Explore does this for many seeds.
func Example() {
	err := testkit.Run(1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Workers(3), testkit.Funcs(Square), testkit.JobsTake(time.Minute))
		batch, _ := Square.Map(sim.Context(), pool, []int{1, 2, 3})
		sim.Advance(30 * time.Second)
		pool.Worker(0).Crash()
		pool.RestartLeader()
		fmt.Println(batch.Wait(sim.Context()))
		fmt.Println("after", sim.Elapsed().Round(time.Second))
	})
	fmt.Println(err)
	// Output:
	// [1 4 9] <nil>
	// after 2m0s
	// <nil>
}

func ExamplePool_Chaos() {
	_ = testkit.Run(7, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Workers(3), testkit.Funcs(Square), testkit.JobsTake(10*time.Second))
		pool.Chaos(time.Minute)
		batch, _ := Square.Map(sim.Context(), pool, []int{1, 2, 3, 4, 5})
		fmt.Println(batch.Wait(sim.Context()))
	})
	// Output: [1 4 9 16 25] <nil>
}

// The submit is stored but never answered. It is sent again, and makes one workflow.
func ExamplePool_CrashAfterCommit() {
	_ = testkit.Run(1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Funcs(Square))
		pool.CrashAfterCommit()
		future, _ := Square.Submit(sim.Context(), pool, 7)
		fmt.Println("workflow", future.ID())
		fmt.Println(future.Wait(sim.Context()))
	})
	// Output:
	// workflow 1
	// 49 <nil>
}

func ExampleCommands() {
	flaky := func(c testkit.Command) testkit.Exit {
		fmt.Println("attempt", c.Attempt, "of", c.Args)
		if c.Attempt == 1 {
			return testkit.Exit{After: time.Minute, Code: 1}
		}
		return testkit.Exit{After: time.Hour}
	}
	_ = testkit.Run(1, func(sim *testkit.Sim) {
		w := cluster.NewWorkflow("fit")
		w.Command([]string{"./fit", "a.csv"}, cluster.Retries(1))
		run, _ := w.Submit(sim.Context(), sim.Cluster(testkit.Commands(flaky)))
		fmt.Println(run.Wait(sim.Context()), sim.Elapsed().Round(time.Minute))
	})
	// Output:
	// attempt 1 of [./fit a.csv]
	// attempt 2 of [./fit a.csv]
	// <nil> 1h1m0s
}

func ExampleRun_stuck() {
	err := testkit.Run(1, func(sim *testkit.Sim) {
		future, _ := Square.Submit(sim.Context(), sim.Cluster(testkit.Funcs(Square)), 7, cluster.CPUs(64))
		_, _ = future.Wait(sim.Context())
	})
	_, what, _ := strings.Cut(err.Error(), "stuck ")
	fmt.Println(what)
	// Output:
	// waiting for workflow 1 to end
	//   workflow 1 (square) has 1 jobs waiting and 0 running
	//     step "square" needs 64 cpus; the only worker has 1
}

// The actor answers, and stops when it has been idle for an hour.
func ExampleSim_Spawn() {
	_ = testkit.Run(1, func(sim *testkit.Sim) {
		shouter := sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			switch message := ctx.Message().(type) {
			case *actor.Started:
				ctx.SetReceiveTimeout(time.Hour)
			case string:
				ctx.Respond(strings.ToUpper(message))
			case *actor.ReceiveTimeout:
				ctx.Stop(ctx.Self())
			}
		}))
		probe := testkit.NewProbe[string](sim)
		probe.ExpectSilence(30 * time.Minute)
		probe.Request(shouter, "hello")
		fmt.Println(probe.Expect())
		probe.ExpectTerminated(shouter)
		fmt.Println("stopped after", sim.Elapsed())
	})
	// Output:
	// HELLO
	// stopped after 1h30m0s
}

func ExampleSim_OneForOne() {
	_ = testkit.Run(1, func(sim *testkit.Sim) {
		child := actor.PropsFromFunc(func(ctx actor.Context) {
			if _, started := ctx.Message().(*actor.Started); started {
				fmt.Println("the child starts")
				panic("and fails")
			}
		})
		sim.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
			switch ctx.Message().(type) {
			case *actor.Started:
				ctx.Spawn(child)
			case *actor.Terminated:
				fmt.Println("the child is given up")
			}
		}, actor.WithSupervisor(sim.OneForOne(1, time.Minute))))
		sim.Settle()
	})
	// Output:
	// the child starts
	// the child starts
	// the child is given up
}
