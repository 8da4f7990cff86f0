package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func overValues(values ...string) func(*messages.Step) {
	return func(s *messages.Step) { s.Each = &messages.Each{Sources: []*messages.Source{{Values: values}}} }
}

func (s *scene) submitUpdate(earlier int64, steps ...*messages.Step) int64 {
	return s.submitWorkflow(&messages.Workflow{Steps: steps, Updates: earlier})
}

// commandsOf gives the commands that a workflow has started, sorted.
func (s *scene) commandsOf(id int64) (commands []string) {
	for _, r := range s.ran {
		if r.Workflow == id {
			commands = append(commands, strings.Join(r.Args, " "))
		}
	}
	slices.Sort(commands)
	return commands
}

func printItem(c testkit.Command) testkit.Exit {
	return testkit.Exit{Stdout: c.Args[len(c.Args)-1] + "\n"}
}

func TestAnUpdateRunsWhatIsNewOrFailedAndGathersTheKeptResultsInTheirNewOrder(t *testing.T) {
	explore(t, func(s *scene) {
		merge := batch("merge", 1, time.Second, func(step *messages.Step) { step.Gather = []string{"fit"} })
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Workflow == 1 && c.Index == 2 {
				return testkit.Exit{Code: 1}
			}
			return printItem(c)
		}
		first := s.submit(batch("fit", 1, time.Second, overValues("a", "b", "c", "d")), merge)
		s.wait(first)

		second := s.submitUpdate(first, batch("fit", 1, time.Second, overValues("d", "new", "b", "a"), retries(2)), merge)
		s.succeeds(second)
		require.Equal(s, []string{"fit b", "fit new", "merge"}, s.commandsOf(second))
		require.Equal(s, "d\nnew\nb\na\n", string(s.runsOf("merge")[0].Stdin))
		require.EqualValues(s, 2, s.status(second).Reused)
		require.Equal(s, [][]string{{}, {"succeeded"}, {"succeeded"}, {}, {"succeeded"}}, s.outcomes(second))
	})
}

func TestKeptResultsGiveTheItemsOfLaterSteps(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = printItem
		fetch := batch("fetch", 1, time.Second, func(step *messages.Step) { step.Each = &messages.Each{From: "list"} })
		parse := batch("parse", 1, time.Second, func(step *messages.Step) { step.Each = &messages.Each{Follow: []string{"fetch"}} })
		first := s.submit(batch("list", 1, time.Second, overValues("a", "b", "c")), fetch, parse)
		s.succeeds(first)

		report := batch("report", 1, time.Second, func(step *messages.Step) { step.Each = &messages.Each{Follow: []string{"parse"}} })
		second := s.submitUpdate(first, batch("list", 1, time.Second, overValues("c", "a")), fetch, parse, report)
		s.succeeds(second)
		require.Equal(s, []string{"report a", "report c"}, s.commandsOf(second))
	})
}

func TestAnUpdateDoesNotKeepAJobThatARetryHadMadeOutdated(t *testing.T) {
	explore(t, func(s *scene) {
		steps := []*messages.Step{
			batch("fit", 3, time.Second),
			batch("merge", 1, time.Second, func(step *messages.Step) { step.GatherAny = []string{"fit"} }),
		}
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "fit" && c.Index > 1 {
				return testkit.Exit{Code: 1}
			}
			return printItem(c)
		}
		first := s.submit(steps...)
		s.wait(first)
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Workflow == first && c.Index == 3 {
				return testkit.Exit{After: time.Hour}
			}
			return printItem(c)
		}
		s.retry(first)
		s.Advance(time.Minute)
		s.cancel(first)
		s.wait(first)

		second := s.submitUpdate(first, batch("fit", 2, time.Second), steps[1])
		s.succeeds(second)
		require.Equal(s, []string{"merge"}, s.commandsOf(second))
		require.Equal(s, "1\n2\n", string(s.runsOf("merge")[1].Stdin))
	}, testkit.Workers(2))
}

func TestAnUpdateKeepsAGangAndTheResultsOfFunctions(t *testing.T) {
	explore(t, func(s *scene) {
		naps, err := nap.Map(s.Context(), s.Pool, []time.Duration{time.Second, time.Minute})
		require.NoError(s, err)
		s.succeeds(naps.ID())
		spec := call(s, &messages.GetWorkflowRequest{Workflow: ref(naps.ID()), WithSpec: true}).Spec
		slices.Reverse(spec.Steps[0].Each.Sources[0].Values)
		train := batch("train", 1, time.Second, func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} })
		second := s.submitUpdate(naps.ID(), spec.Steps[0], train)
		s.succeeds(second)
		third := s.submitUpdate(second, spec.Steps[0], train)
		s.succeeds(third)

		require.EqualValues(s, 4, s.status(third).Reused)
		require.Equal(s, s.jobs(naps.ID())[0].Result, s.jobs(third)[1].Result)
		require.Len(s, s.ran, 2)
	}, testkit.Workers(2), testkit.Funcs(nap))
}

func TestOnlyAWorkflowThatHasEndedCanBeUpdated(t *testing.T) {
	explore(t, func(s *scene) {
		step := batch("slow", 1, time.Minute)
		update := func(id int64) error {
			_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}, Updates: id}})
			return err
		}
		id := s.submit(step)
		require.ErrorContains(s, update(id), "workflow 1 has not ended, so it cannot be updated; cancel it")
		require.ErrorContains(s, update(2), "there is no workflow 2")
		s.wait(id)
		call(s, &messages.ForgetRequest{Id: id})
		require.ErrorContains(s, update(id), "workflow 1 has been forgotten")
	})
}

func TestAnUpdateTakesTheKeyOverButNotTheKeysOfTheJobs(t *testing.T) {
	var keys []string
	note := cluster.Func("note", func(ctx context.Context, item string) (string, error) {
		keys = append(keys, cluster.Attempt(ctx).Key)
		return item, nil
	})
	explore(t, func(s *scene) {
		keys = nil
		first, err := note.Map(s.Context(), s.Pool, []string{"a"}, cluster.Key("k"))
		require.NoError(s, err)
		s.succeeds(first.ID())
		other, err := note.Map(s.Context(), s.Pool, []string{"b"})
		require.NoError(s, err)
		s.succeeds(other.ID())

		request := &messages.SubmitRequest{Key: "k", Workflow: call(s, &messages.GetWorkflowRequest{Workflow: ref(other.ID()), WithSpec: true}).Spec}
		request.Workflow.Updates = first.ID()
		second := call(s, request).Id
		s.succeeds(second)
		call(s, &messages.ForgetRequest{Id: first.ID()})
		require.Equal(s, second, call(s, request).Id)
		require.Equal(s, []string{"k/note/1", "k@1/note/1"}, []string{keys[0], keys[2]})
	}, testkit.Funcs(note))
}

// manyJobs is enough for an update to need several commits.
const manyJobs = 10_000

// halfKept runs a batch of which all but the last job succeed, and submits an update of it. It returns once the update
// has kept some of the jobs.
func (s *scene) halfKept() (first, second int64, step *messages.Step) {
	s.behave = func(c testkit.Command) testkit.Exit {
		if c.Workflow == 1 && c.Index == manyJobs {
			return testkit.Exit{Code: 1}
		}
		return testkit.Exit{}
	}
	step = batch("many", manyJobs, time.Microsecond, needs(cpus(0)))
	first = s.submit(step)
	s.wait(first)
	second = s.submitUpdate(first, step)
	for status := s.status(second); status.Reused == 0; status = s.status(second) {
		require.Nil(s, status.EndedAt)
		s.Advance(100 * time.Microsecond)
	}
	require.Equal(s, "waits until it is known which jobs are kept from workflow 1", s.why(second))
	return first, second, step
}

func TestAnUpdateThatIsCutShortLosesNothing(t *testing.T) {
	for name, goOn := range map[string]func(s *scene, id int64, step *messages.Step) int64{
		"new leader": func(s *scene, id int64, _ *messages.Step) int64 {
			s.RestartLeader()
			return id
		},
		"retried": func(s *scene, id int64, _ *messages.Step) int64 {
			require.Less(s, s.cancel(id).Reused, int64(manyJobs-1))
			s.wait(id)
			s.retry(id)
			return id
		},
		"updated": func(s *scene, id int64, step *messages.Step) int64 {
			require.Less(s, s.cancel(id).Reused, int64(manyJobs-1))
			s.wait(id)
			return s.submitUpdate(id, step)
		},
	} {
		t.Run(name, func(t *testing.T) {
			exploreSeeds(t, 1, func(s *scene) {
				_, second, step := s.halfKept()
				last := goOn(s, second, step)
				s.succeeds(last)
				require.Equal(s, []string{fmt.Sprint("many ", manyJobs)}, s.commandsOf(last))
			})
		})
	}
}

func TestAnUpdateRunsTheRestIfTheEarlierWorkflowChangesUnderIt(t *testing.T) {
	for cause, change := range map[string]func(s *scene, id int64){
		"forgotten": func(s *scene, id int64) { call(s, &messages.ForgetRequest{Id: id}) },
		"retried":   func(s *scene, id int64) { s.retry(id) },
	} {
		t.Run(cause, func(t *testing.T) {
			exploreSeeds(t, 1, func(s *scene) {
				first, second, _ := s.halfKept()
				s.cancel(second)
				s.wait(second)
				change(s, first)
				s.retry(second)
				s.succeeds(second)
				status := s.status(second)
				require.Len(s, s.commandsOf(second), manyJobs-int(status.Reused))
				require.Equal(s, []string{"no more jobs were kept from workflow 1, so the rest run: workflow 1 has been " + cause}, status.Notices.GetFirst())
			})
		})
	}
}
