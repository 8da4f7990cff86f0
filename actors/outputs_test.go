package actors_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func makes(path string) func(*messages.Step) { return makesNamed("", path) }

func makesNamed(name, path string) func(*messages.Step) {
	return func(s *messages.Step) { s.Outputs = append(s.Outputs, &messages.Output{Name: name, Path: path}) }
}

func takesLinesOf(name string) func(*messages.Step) {
	return func(s *messages.Step) { s.Each = &messages.Each{From: name} }
}

func (s *scene) refusalOfSteps(steps ...*messages.Step) error {
	_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: steps}})
	return err
}

func TestANameStandsForTheFilesOfTheJobsThatSucceeded(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "count" && c.Index == 2 {
				return testkit.Exit{Code: 1}
			}
			return testkit.Exit{}
		}
		merge := batch("merge", 1, time.Second, makes("report"))
		merge.Run = []string{"merge", "{counts}"}
		merge.AfterAny = []string{"count"}
		s.wait(s.submit(batch("count", 4, time.Millisecond, makesNamed("counts", "out/{}")), merge))
		require.Equal(s, []string{"merge", "out/1", "out/3", "out/4"}, s.runsOf("merge")[0].Args)
	})
}

func TestEachJobOfARunHasItsOwnFiles(t *testing.T) {
	testkit.Explore(t, seeds.Count(3), func(sim *testkit.Sim) {
		disk := sim.NewDisk()
		s := newScene(sim, testkit.SharedDisk(disk))
		s.succeeds(s.submit(batch("quick", 100, time.Millisecond, makes("/out/{}"))))
		require.Len(s, disk.Files("/out"), 100)
	})
}

func TestJobsThatShareAnOutputAreRefusedAtTheSubmit(t *testing.T) {
	exploreSeeds(t, 1, func(s *scene) {
		call(s, &messages.UploadRequest{Id: "table", Values: []string{"a/x.wav", "a/y.wav", "b/x.wav"}})
		convert := batch("convert", 1, time.Second, makes("{/.}.mp3"))
		convert.Each = &messages.Each{Sources: []*messages.Source{{Upload: &messages.UploadedTable{Id: "table", Rows: 3}}}}
		require.ErrorContains(s, s.refusalOfSteps(convert),
			`the output "x.mp3" of job 3 of step "convert" ("b/x.wav") is also that of job 1 of step "convert" ("a/x.wav")`)
		require.Empty(s, s.ran)
	})
}

func TestALiveWorkflowKeepsItsOutputsUnderANewLeader(t *testing.T) {
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Stdout: "a\nb\n"} }
		first := s.submit(batch("list", 1, time.Second, makes("lists/all")), batch("late", 1, ages, takesLinesOf("list"), makes("out/{}/")))
		s.started(2)
		for range 2 {
			require.ErrorContains(s, s.refusalOfSteps(batch("other", 1, time.Second, makes("./lists/all"))),
				fmt.Sprintf(`is also that of step "list" in workflow %d, which has not ended`, first))
			require.ErrorContains(s, s.refusalOfSteps(batch("other", 1, time.Second, makes("out/b/x"))), `is inside the output "out/b/" of job 2`)
			require.ErrorContains(s, s.refusalOfSteps(batch("other", 1, time.Second, makes("out/"))), `holds the output "out/a/" of job 1`)
			require.NoError(s, s.refusalOfSteps(batch("beside", 1, time.Second, makes(fmt.Sprint("out/", s.Elapsed())))))
			s.CrashLeader()
			s.Advance(time.Second)
			s.StartLeader()
		}
	})
}

func TestOutputsAreFreeAsSoonAsTheirWorkflowIsSeenToEnd(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		for range 5 {
			s.succeeds(s.submit(batch("make", 2, time.Millisecond, makes("out/{}"))))
		}
	})
}

func TestARetryIsRefusedWhileAnotherWorkflowHasItsOutputs(t *testing.T) {
	explore(t, func(s *scene) {
		step := batch("make", 2, ages, makes("out/{}"))
		first := s.submit(step)
		s.cancel(first)
		s.wait(first)
		second := s.submit(step)
		_, err := messages.Call(s.Context(), s.Pool, &messages.RetryRequest{Workflow: ref(first)})
		require.ErrorContains(s, err, fmt.Sprintf("in workflow %d, which has not ended", second))
		s.cancel(second)
		s.wait(second)
		s.retry(first)
		require.ErrorContains(s, s.refusalOfSteps(step), fmt.Sprintf("in workflow %d, which has not ended", first))
	})
}

func TestOutputsBehindFromAreCheckedWhenTheItemsArrive(t *testing.T) {
	exploreSeeds(t, 20, func(s *scene) {
		printed := map[string]string{"twice": "a\nb\na\n", "taken": "held\n", "climbs": "a\n..\nb\n"}
		s.behave = func(c testkit.Command) testkit.Exit { return testkit.Exit{Stdout: printed[c.Step]} }
		outcome := func(lister string) (*messages.StepStatus, []*messages.Job) {
			follower := batch("follower", 1, time.Second, makes("out/{}.txt"))
			follower.Each = &messages.Each{Follow: []string{"late"}}
			id := s.submit(batch(lister, 1, time.Second), batch("late", 1, time.Second, takesLinesOf(lister)), follower)
			// The leader may stop between the end of the first step and the reading of its lines.
			s.Await("the list", func() bool { return s.status(id).Counts.Succeeded > 0 })
			s.CrashLeader()
			s.StartLeader()
			s.wait(id)
			return s.steps(id)["late"], s.jobs(id)
		}
		holder := s.submit(batch("holder", 1, ages, makes("out/held.txt"), needs(cpus(0))))

		late, _ := outcome("twice")
		require.Contains(s, late.Reason, `the output "out/a.txt" of job 3 of step "follower" ("a") is also that of job 1`)
		late, _ = outcome("taken")
		require.Contains(s, late.Reason, fmt.Sprintf(`step "holder" in workflow %d`, holder))
		_, jobs := outcome("climbs")
		jobs = slices.DeleteFunc(jobs, func(job *messages.Job) bool { return job.State == succeeded })
		require.Len(s, jobs, 1)
		require.Contains(s, jobs[0].Error, `{} comes from the value ".."`)
	})
}

func TestAPreviewHasFilesAndRefusesWhatALeaderWould(t *testing.T) {
	merge := batch("merge", 1, 0, after("make"), makes("all"))
	merge.Run = []string{"cat", "{part}"}
	jobs, err := actors.Preview(&messages.Workflow{Steps: []*messages.Step{batch("make", 2, 0, makesNamed("part", "out/{}")), merge}})
	require.NoError(t, err)
	last := slices.Collect(jobs)[2]
	require.Equal(t, []string{"cat", "out/1", "out/2"}, last.Args)
	require.Equal(t, []string{"out/1", "out/2"}, last.Files.MadeInputs)

	_, err = actors.Preview(&messages.Workflow{Steps: []*messages.Step{batch("make", 2, 0, makes("out"))}})
	require.ErrorContains(t, err, "put a placeholder in the path")
}

// randomMaker makes one or two of a few files, which are named at the submit or by what an earlier step prints.
func randomMaker(r *rand.Rand) []*messages.Step {
	folder := []string{"a", "b", "c"}[r.IntN(3)]
	takes := []time.Duration{time.Millisecond, 5 * time.Second}[r.IntN(2)]
	maker := batch("make", 2, takes, needs(cpus(0)), makes(folder+"/{}"))
	if r.IntN(2) == 0 {
		return []*messages.Step{maker}
	}
	maker.Each = &messages.Each{From: "list"}
	return []*messages.Step{batch("list", 1, takes), maker}
}

func TestTwoLiveWorkflowsNeverWriteOneFileUnderChaos(t *testing.T) {
	exploreSeeds(t, 60, func(s *scene) {
		writers := map[string]int64{}
		var rivals [][2]int64
		s.behave = func(c testkit.Command) testkit.Exit {
			for _, output := range c.Outputs {
				if last := writers[output]; last != 0 && last != c.Workflow {
					rivals = append(rivals, [2]int64{last, c.Workflow})
				}
				writers[output] = c.Workflow
			}
			return testkit.Exit{Stdout: "1\n2\n"}
		}
		s.Chaos(time.Minute)
		r := s.Rand()
		var ids []int64
		for range 12 {
			response, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: randomMaker(r)}})
			if err == nil {
				ids = append(ids, response.Id)
			} else {
				require.ErrorContains(s, err, "which has not ended")
			}
			s.Advance(time.Duration(r.Int64N(int64(6 * time.Second))))
		}
		for _, id := range ids {
			s.wait(id)
		}
		for _, pair := range rivals {
			require.False(s, s.overlap(pair[0], pair[1]), "workflows %d both had an output", pair)
		}
	})
}

// overlap reports whether each of two workflows placed a job that makes a file before the other had ended.
func (s *scene) overlap(a, b int64) bool {
	beganBeforeEndOf := func(id, other int64) bool {
		end := s.wait(other).EndedAt.AsTime().UnixNano()
		return slices.ContainsFunc(s.jobs(id), func(job *messages.Job) bool {
			return job.Step == "make" && len(job.Attempts) > 0 && job.Attempts[0].StartedUnixNano < end
		})
	}
	return beganBeforeEndOf(a, b) && beganBeforeEndOf(b, a)
}
