package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
	"github.com/muster/muster/testkit"
)

func follower(name string, takes time.Duration, follows ...string) *messages.Step {
	return batch(name, 1, takes, func(s *messages.Step) { s.Each = &messages.Each{Follow: follows} })
}

func with(step *messages.Step, edits ...func(*messages.Step)) *messages.Step {
	for _, edit := range edits {
		edit(step)
	}
	return step
}

func gatherAny(names ...string) func(*messages.Step) {
	return func(s *messages.Step) { s.GatherAny = names }
}

// breakJobs fails the jobs that are named, as "step index", for as long as the map that it returns has them. The other jobs
// print their standard input and then their items, each on a line.
func (s *scene) breakJobs(names ...string) (broken map[string]bool) {
	broken = map[string]bool{}
	for _, name := range names {
		broken[name] = true
	}
	s.behave = func(c testkit.Command) testkit.Exit {
		if broken[fmt.Sprint(c.Step, " ", c.Index)] {
			return testkit.Exit{Code: 1}
		}
		return testkit.Exit{Stdout: string(c.Stdin) + strings.Join(append(c.Args[1:len(c.Args):len(c.Args)], ""), "\n")}
	}
	return broken
}

// states gives the states of a step's jobs, as one text.
func (s *scene) states(id int64, step string) string {
	var words []string
	for _, job := range s.jobsOf(id, step) {
		words = append(words, job.State.Word())
	}
	return strings.Join(words, " ")
}

func (s *scene) jobsOf(id int64, step string) []*messages.Job {
	return call(s, &messages.ListJobsRequest{Workflow: ref(id), Step: step, PageSize: 10_000}).Jobs
}

func TestASlowItemHoldsUpNoOther(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "split" && c.Index == 2 {
				return testkit.Exit{After: ages}
			}
			return testkit.Exit{}
		}
		id := s.submit(batch("split", 3, time.Second), follower("count", time.Second, "split"), batch("merge", 1, time.Second, after("count")))
		s.Advance(time.Minute)
		s.RestartLeader()
		s.Advance(time.Minute)
		require.Equal(s, "succeeded waiting succeeded", s.states(id, "count"))
		waits := call(s, &messages.WhyRequest{Workflow: ref(id)}).Waits
		require.Len(s, waits, 2)
		require.Equal(s, `waits for its items from step "split"`, waits[0].Reason)
		require.EqualValues(s, 1, waits[0].Jobs)
		s.succeeds(id)
		require.Equal(s, [][]string{{"1"}, {"2"}, {"3"}}, valuesByJob(s, id, "count"))
	}, testkit.Workers(2))
}

func TestAnItemGoesOnBeforeTheNextOnesBegin(t *testing.T) {
	explore(t, func(s *scene) {
		s.succeeds(s.submit(follower("c", time.Second, "b"), batch("a", 3, time.Minute), follower("b", time.Second, "a")))
		var order string
		for _, run := range s.ran {
			order += fmt.Sprint(run.Step, run.Index, " ")
		}
		require.Equal(s, "a1 b1 c1 a2 b2 c2 a3 b3 c3 ", order)
	}, testkit.Machines(testkit.Machine{CPUs: 1}))
}

func TestAFailureSkipsOnlyItsItemAndARetryRevivesIt(t *testing.T) {
	explore(t, func(s *scene) {
		broken := s.breakJobs("left 2")
		id := s.submit(batch("split", 3, time.Second), follower("left", time.Second, "split"), follower("right", ages, "split"),
			follower("join", time.Second, "left", "right"), follower("last", time.Second, "join"), batch("all", 1, time.Second, after("last")))
		s.Advance(time.Minute)
		require.Equal(s, "waiting skipped waiting", s.states(id, "last"))
		s.RestartLeader()
		require.Equal(s, failed, s.wait(id).State)
		require.Equal(s, "succeeded skipped succeeded", s.states(id, "last"))
		require.Equal(s, `job 2 of step "left" failed: exit status 1`, s.jobsOf(id, "last")[1].Error)
		for _, name := range []string{"join", "last", "all"} {
			require.Equal(s, skipped, s.steps(id)[name].State)
			require.Contains(s, s.steps(id)[name].Reason, `step "left" failed: 1 of its 3 jobs failed`)
		}

		clear(broken)
		before := len(s.ran)
		require.EqualValues(s, 4, s.retry(id))
		s.succeeds(id)
		require.Len(s, s.ran, before+4)
		require.Empty(s, s.jobsOf(id, "last")[1].Error)
	}, testkit.Workers(6))
}

func TestItemsThatCameThroughGoOnAfterMaxFails(t *testing.T) {
	explore(t, func(s *scene) {
		s.breakJobs("a 2")
		id := s.submit(batch("a", 3_000_000, time.Second, func(step *messages.Step) { step.MaxFails, step.MaxParallel = 1, 1 }),
			follower("b", time.Minute, "a"), follower("c", time.Second, "b"))
		require.Equal(s, failed, s.wait(id).State)
		counts := s.steps(id)["c"].Counts
		require.Equal(s, []int64{1, 2_999_999}, []int64{counts.Succeeded, counts.Skipped})
		last := call(s, &messages.ListJobsRequest{Workflow: ref(id), Step: "c", Index: 3_000_000}).Jobs[0]
		require.Contains(s, last.Error, `step "a" failed: it reached max_fails`)
	}, testkit.Workers(2))
}

func TestItemsFlowBehindFromInJobsOfAnySize(t *testing.T) {
	explore(t, func(s *scene) {
		s.breakJobs("pairs 2")
		id := s.submit(batch("list", 7, time.Second), batch("pairs", 1, time.Second, from("list"), perJob(2)),
			with(follower("triples", time.Second, "pairs"), perJob(3)), follower("singles", time.Second, "pairs"))
		s.wait(id)
		require.Equal(s, [][]string{{"1", "2", "3"}, {"4", "5", "6"}, {"7"}}, valuesByJob(s, id, "triples"))
		require.Equal(s, "skipped skipped succeeded", s.states(id, "triples"))
		require.Equal(s, "succeeded succeeded skipped skipped succeeded succeeded succeeded", s.states(id, "singles"))
	})
}

func TestFollowersOfAStepThatNeverGotItsItemsAreSkipped(t *testing.T) {
	explore(t, func(s *scene) {
		broken := s.breakJobs("list 1")
		id := s.submit(batch("list", 2, time.Second), batch("a", 1, time.Second, from("list")), follower("b", time.Second, "a"))
		s.wait(id)
		require.Equal(s, skipped, s.steps(id)["b"].State)
		require.Contains(s, s.steps(id)["b"].Reason, `step "list" failed`)
		clear(broken)
		s.retry(id)
		s.succeeds(id)
		require.Equal(s, "succeeded succeeded", s.states(id, "b"))
	})
}

func TestAfterWaitsForTheWholeOfAStepThatIsAlsoFollowed(t *testing.T) {
	explore(t, func(s *scene) {
		s.breakJobs("a 2")
		id := s.submit(batch("a", 2, time.Second), with(follower("strict", time.Second, "a"), after("a")),
			with(follower("lenient", time.Second, "a"), func(step *messages.Step) { step.AfterAny = []string{"a"} }))
		s.wait(id)
		require.Equal(s, "skipped skipped", s.states(id, "strict"))
		require.Equal(s, "succeeded skipped", s.states(id, "lenient"))
		require.Greater(s, s.runsOf("lenient")[0].at, s.runsOf("a")[1].at)
	}, testkit.Machines(testkit.Machine{CPUs: 1}))
}

func TestGatherAnyRunsAgainOnlyWhenARetryAddsToTheSurvivors(t *testing.T) {
	explore(t, func(s *scene) {
		broken := s.breakJobs("split 1", "split 2", "split 3")
		id := s.submit(batch("split", 3, time.Second), follower("count", time.Second, "split"), batch("merge", 1, time.Second, gatherAny("count")),
			batch("plot", 1, time.Second, from("merge")), follower("print", time.Second, "plot"))
		mendAndRetry := func(job string) {
			delete(broken, job)
			s.retry(id)
			s.RestartLeader()
			s.wait(id)
		}
		s.wait(id)
		require.Contains(s, s.steps(id)["merge"].Reason, `none of the jobs that it reads succeeded: step "split" failed`)

		mendAndRetry("split 3")
		require.Equal(s, [][]string{{"3"}}, valuesByJob(s, id, "print"))

		mendAndRetry("nothing")
		require.Len(s, s.runsOf("merge"), 1)
		require.Len(s, s.runsOf("print"), 1)
		require.Equal(s, succeeded, s.steps(id)["print"].State)

		mendAndRetry("split 1")
		require.Equal(s, "1\n3\n", string(s.runsOf("merge")[1].Stdin))
		require.Equal(s, [][]string{{"1"}, {"3"}}, valuesByJob(s, id, "plot"))
		require.Equal(s, [][]string{{"1"}, {"3"}}, valuesByJob(s, id, "print"))
		require.Equal(s, "succeeded succeeded", s.states(id, "print"))
		require.Len(s, s.runsOf("print"), 3)
		require.Len(s, s.jobsOf(id, "merge")[0].Attempts, 2)
	})
}

func TestARetryThatAddsFilesToANameRunsItsUserAgain(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		broken := s.breakJobs("split 2")
		merge := batch("merge", 1, time.Second, makes("report"), func(step *messages.Step) {
			step.Run, step.AfterAny = []string{"merge", "{counts}"}, []string{"count"}
		})
		id := s.submit(batch("split", 3, time.Second), with(follower("count", time.Second, "split"), makesNamed("counts", "out/{}")), merge,
			batch("plot", 1, time.Second, from("merge"), makes("plots/{/}")))
		s.wait(id)
		require.Equal(s, []string{"merge", "out/1", "out/3"}, s.runsOf("merge")[0].Args)
		clear(broken)
		s.retry(id)
		s.succeeds(id)
		require.Equal(s, []string{"merge", "out/1", "out/2", "out/3"}, s.runsOf("merge")[1].Args)
		require.Len(s, disk.Files("/plots"), 3)
	})
}

func TestAnOutdatedStepIsRedoneOnceNothingBehindItRuns(t *testing.T) {
	for name, slow := range map[string]*messages.Step{
		"jobs": batch("slow", 2, ages, after("merge")),
		"gang": batch("slow", 1, ages, after("merge"), func(step *messages.Step) { step.Gang = &messages.Gang{Size: 2} }),
	} {
		t.Run(name, func(t *testing.T) {
			exploreSeeds(t, 2, func(s *scene) {
				broken := s.breakJobs("count 1")
				id := s.submit(batch("count", 2, time.Second), batch("merge", 1, time.Second, gatherAny("count")), slow)
				s.Advance(time.Minute)
				clear(broken)
				s.retry(id)
				s.Advance(time.Minute)
				require.Contains(s, s.why(id), "runs again with what the retry added")
				s.succeeds(id)
				require.Greater(s, s.runsOf("merge")[1].at, ages)
				require.Len(s, s.runsOf("slow"), 4)
			}, testkit.Workers(3))
		})
	}
}

// flowScenario retries and cancels one random pipeline many times, which mixedScenario seldom does. In the end nothing fails
// any more, and all of it must succeed.
func flowScenario(sim *testkit.Sim) {
	r := sim.Rand()
	disk := sim.NewDisk()
	s := newScene(sim, testkit.Machines(testkit.Machine{CPUs: 2}, testkit.Machine{CPUs: float64(1 + r.IntN(4))}), testkit.SharedDisk(disk))
	w := &messages.Workflow{}
	for i := range 2 + r.IntN(6) {
		step := batch(fmt.Sprint("s", i), int64(1+r.IntN(5)), []time.Duration{time.Millisecond, time.Second, 5 * time.Second}[r.IntN(3)], retries(r.Int32N(2)))
		parent := func() string { return fmt.Sprint("s", r.IntN(i)) }
		switch kind := r.IntN(8); {
		case i == 0:
		case kind < 2:
			from(parent())(step)
		case kind < 4:
			step.After = []string{parent()}
		case kind == 4:
			step.AfterAny = []string{parent()}
		}
		if i > 0 && r.IntN(8) == 0 {
			step.Each, step.Gang = nil, &messages.Gang{Size: 2}
		} else if r.IntN(5) == 0 {
			step.MaxFails = 1
		}
		addRandomFlow(r, w, step)
		if step.Each != nil && r.IntN(4) == 0 {
			step.ItemsPerJob = 2 + r.Int32N(2)
		}
		w.Steps = append(w.Steps, step)
	}
	if r.IntN(4) == 0 {
		addRandomFiles(r, w, disk, "/project")
	}
	failing := r.Float64() / 2
	s.behave = func(testkit.Command) testkit.Exit {
		if r.Float64() < failing {
			return testkit.Exit{Code: 1}
		}
		return testkit.Exit{Stdout: strings.Repeat(fmt.Sprintln(len(s.ran)), 1+r.IntN(2))}
	}
	if r.IntN(2) == 0 {
		s.Chaos(time.Minute)
	}
	id := s.submitWorkflow(w)
	for range r.IntN(12) {
		s.Advance(time.Duration(r.ExpFloat64() * float64(4*time.Second)))
		switch r.IntN(8) {
		case 0:
			s.cancel(id)
		case 1:
			s.wait(id)
		case 2:
			s.RestartLeader()
		default:
			s.retry(id)
		}
	}
	if s.wait(id).State != cancelled {
		checkInputs(s, id, w)
	}
	if r.IntN(2) == 0 {
		return
	}
	failing = 0
	s.Heal()
	for s.wait(id).State != succeeded {
		s.retry(id)
	}
	require.Equal(s, s.status(id).Counts.Total(), s.status(id).Counts.Succeeded)
	checkInputs(s, id, w)
	call(s, &messages.WatchRequest{Workflow: ref(id), WithJobs: true})
}

// checkInputs checks that each job that succeeded was run with the items and the gathered results that stand in the end.
func checkInputs(s *scene, id int64, w *messages.Workflow) {
	jobs := slices.DeleteFunc(s.jobs(id), func(job *messages.Job) bool { return job.State != succeeded })
	printed := map[string]string{}
	for _, job := range jobs {
		_, output, err := wire.UnpackValue(job.Result)
		require.NoError(s, err)
		printed[job.Step] += string(output)
	}
	for _, step := range w.Steps {
		var gathered string
		for _, name := range step.GatherAny {
			gathered += printed[name]
		}
		for _, job := range jobs {
			if job.Step != step.Name || job.Reused {
				continue
			}
			args := []string{step.Name}
			for _, param := range job.Params {
				args = append(args, param.Value)
			}
			if from := step.Each.GetFrom(); from != "" {
				items := slices.Collect(slices.Chunk(strings.Fields(printed[from]), int(max(1, step.ItemsPerJob))))
				require.Equal(s, items[job.Index-1], args[1:])
			}
			for _, run := range s.runsOf(step.Name) {
				if run.Index == job.Index && run.Attempt == len(job.Attempts) && string(run.Stdin) == gathered && slices.Equal(run.Args, args) {
					args = nil
				}
			}
			require.Nil(s, args, "the last attempt of job %d of step %s had other items or input", job.Index, step.Name)
		}
	}
}

func TestRandomPipelinesKeepThePromisesThroughRetries(t *testing.T) {
	testkit.Explore(t, seeds.Count(200), flowScenario)
}
