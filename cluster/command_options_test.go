package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestAPipelineOfCommandsGoesOnWithTheItemsThatSucceeded(t *testing.T) {
	testkit.Check(t, 3, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Workers(2), testkit.Commands(func(c testkit.Command) testkit.Exit {
			switch {
			case c.Step == "fetch" && c.Args[1] == "bad":
				return testkit.Exit{Code: 1}
			case c.Step == "parse" && c.Program != 0:
				return testkit.Exit{Answer: "parsed " + string(c.Stdin) + "\n"}
			}
			return testkit.Exit{Stdout: string(c.Stdin), Leftover: &testkit.Leftover{After: time.Minute, Program: "tee", Stdout: "late\n"}}
		}))
		w := cluster.NewWorkflow("pipeline")
		fetch := w.Command([]string{"fetch", "{}"}, cluster.Name("fetch"), cluster.Items("a", "bad", "c"))
		parse := w.Command([]string{"parse"}, cluster.Name("parse"), cluster.Follow(fetch), cluster.Resident())
		merge := w.Command([]string{"merge"}, cluster.Name("merge"), cluster.StdinAny(parse), cluster.Linger(time.Hour)).Lines()
		run, err := w.Submit(sim.Context(), pool)
		require.NoError(sim, err)

		merged, err := merge.Wait(sim.Context(), run)
		require.NoError(sim, err)
		require.Equal(sim, []string{"parsed a", "parsed c", "late"}, merged)
	})
}

func TestAllJobsSelectsAStepThatHasNoItemsYet(t *testing.T) {
	testkit.Check(t, 3, func(sim *testkit.Sim) {
		ran := map[string]bool{}
		pool := sim.Cluster(testkit.Workers(1), testkit.Commands(func(c testkit.Command) testkit.Exit {
			ran[c.Step] = true
			return testkit.Exit{After: time.Minute, Stdout: "a\nb\n"}
		}))
		w := cluster.NewWorkflow("late")
		list := w.Command([]string{"list"}, cluster.Name("list"))
		w.Command([]string{"use", "{}"}, cluster.Name("use"), cluster.ForEach(list.Lines()))
		run, err := w.Submit(sim.Context(), pool)
		require.NoError(sim, err)

		_, err = run.CancelJobs(sim.Context(), cluster.AllJobs("use"), "not wanted")
		require.NoError(sim, err)
		var failure *cluster.Failure
		require.ErrorAs(sim, run.Wait(sim.Context()), &failure)
		require.Equal(sim, messages.State_STATE_CANCELLED, failure.State)
		require.Equal(sim, map[string]bool{"list": true}, ran)
	})
}
