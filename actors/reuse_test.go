package actors_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// makesAFile gives each job of a step an output in the root of the disk.
func makesAFile(s *messages.Step) {
	s.Outputs = []*messages.Output{{Path: "out/" + s.Name}}
	if s.Each != nil {
		s.Outputs[0].Path += ".{#}"
	}
}

func exploreOnDisk(t *testing.T, scenario func(*scene, *testkit.Disk), options ...testkit.Option) {
	t.Helper()
	testkit.Explore(t, seeds.Count(3), func(sim *testkit.Sim) {
		disk := sim.NewDisk()
		scenario(newScene(sim, append(options, testkit.SharedDisk(disk))...), disk)
	})
}

func TestAReusedJobSaysSoAndOneThatRanSaysWhy(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		step := batch("make", 3, time.Second, makesAFile)
		s.succeeds(s.submit(step))
		disk.Write("/out/make.2", "edited by hand")
		id := s.submit(step)
		s.succeeds(id)
		s.CrashLeader()
		s.StartLeader()

		status, jobs := s.status(id), s.jobs(id)
		require.EqualValues(s, 2, status.Reused)
		require.EqualValues(s, 2, s.steps(id)["make"].Reused)
		require.Equal(s, []bool{true, false, true}, []bool{jobs[0].Reused, jobs[1].Reused, jobs[2].Reused})
		require.Len(s, jobs[1].Attempts, 1)
		require.Contains(s, jobs[1].Attempts[0].Why, "out/make.2")
		require.Len(s, status.Notices.First, 1)
		require.Equal(s, status.Notices.First, jobs[1].Attempts[0].Notices)
	}, testkit.Workers(2))
}

func TestAJobIsReusedThoughNoWorkerCouldRunIt(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		s.succeeds(s.submit(batch("train", 20, time.Second, makesAFile)))
		disk.Remove("/out/train.7")
		heavy := batch("train", 20, time.Second, makesAFile, needs(gpus(8)))
		response := call(s, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{heavy}}})
		require.Equal(s, []string{`step "train" needs 8 gpus; the only worker has 0, so its jobs can only be reused`}, response.Warnings)
		id := response.Id
		s.Advance(time.Second)
		require.EqualValues(s, 19, s.status(id).Reused)
		require.Empty(s, s.jobs(id)[6].Attempts)
		require.Equal(s, "cannot be reused, and needs 8 gpus; the only worker has 0", s.why(id))

		s.AddWorker(testkit.Machine{CPUs: 1, GPUs: 8})
		s.succeeds(id)
		require.Equal(s, []string{"succeeded"}, s.outcomes(id)[6])
		require.Len(s, s.ran, 21)
	}, testkit.Workers(1))
}

func TestChecksDoNotWaitForABusyGPU(t *testing.T) {
	exploreOnDisk(t, func(s *scene, disk *testkit.Disk) {
		step := batch("train", 30, time.Minute, makesAFile, needs(gpus(1)))
		step.MaxParallel = 1
		s.succeeds(s.submit(step))
		disk.Remove("/out/train.1")
		disk.Remove("/out/train.2")
		id := s.submit(step)
		s.Advance(time.Second)
		require.EqualValues(s, 28, s.status(id).Reused)
		s.succeeds(id)
	}, testkit.Machines(testkit.Machine{CPUs: 2, GPUs: 1}))
}

func TestOutputsOfAnyCandidateAreReused(t *testing.T) {
	exploreOnDisk(t, func(s *scene, _ *testkit.Disk) {
		step := batch("train", 4, time.Second, makesAFile)
		step.Candidates = []*messages.Candidate{{Needs: gpus(1), Run: []string{"on-gpu", "{}"}}, {}}
		s.succeeds(s.submit(step))
		s.AddWorker(testkit.Machine{CPUs: 8, GPUs: 4})
		s.Advance(time.Second)
		require.EqualValues(s, 4, s.wait(s.submit(step)).Reused)
	}, testkit.Workers(1))
}

func TestLongJobsAfterManyReusedOnesStartOnEveryFreeCore(t *testing.T) {
	exploreOnDisk(t, func(s *scene, _ *testkit.Disk) {
		s.succeeds(s.submit(batch("make", 200, time.Millisecond, makesAFile)))
		s.submit(batch("make", 300, time.Minute, makesAFile))
		s.Advance(150 * time.Millisecond)
		require.Len(s, s.ran, 200+4)
	}, testkit.Machines(testkit.Machine{CPUs: 4}))
}

func TestOnlySoManyCheckedJobsWaitForTheirNeeds(t *testing.T) {
	checks := 0
	exploreSeeds(t, 1, func(s *scene) {
		id := s.submit(batch("train", 20_000, time.Millisecond, makesAFile, needs(gpus(1))))
		s.Advance(time.Minute)
		require.Equal(s, "cannot be reused, and needs 1 gpu; the only worker has 0", s.why(id))
		require.GreaterOrEqual(s, checks, 10_000)
		require.Less(s, checks, 15_000)

		// The checks go on as the jobs that were checked are run.
		s.AddWorker(testkit.Machine{CPUs: 8, GPUs: 8})
		s.Await("more jobs to run than were checked", func() bool { return len(s.ran) > 15_000 })
		s.cancel(id)
	}, testkit.Workers(1), testkit.OnAttempt(func(*messages.JobEvent) { checks++ }))
}

// addRandomFiles gives outputs to some of a workflow's commands, and an input to some of those, in a project of its own.
func addRandomFiles(r *rand.Rand, w *messages.Workflow, disk *testkit.Disk, project string) {
	disk.Write(project+"/input", "first")
	anyFollows := slices.ContainsFunc(w.Steps, func(step *messages.Step) bool { return len(step.Each.GetFollow()) > 0 })
	for _, step := range w.Steps {
		if anyFollows {
			// A job that follows one with outputs must take the same items.
			step.ItemsPerJob = 0
		}
		if step.Gang != nil || r.IntN(4) == 0 {
			continue
		}
		makesAFile(step)
		step.Cwd = project
		if r.IntN(2) == 0 {
			step.Inputs = []string{"input"}
		}
		if len(step.Candidates) > 0 && r.IntN(2) == 0 {
			step.Candidates[0].Run = []string{"other"}
		}
	}
}

// runAgain submits a workflow with files that has ended once more, after some edits and mostly under chaos.
func (s *scene) runAgain(w *messages.Workflow, disk *testkit.Disk, project string) {
	r := s.Rand()
	if r.IntN(4) == 0 {
		disk.Write(project+"/input", "second")
	}
	for _, name := range disk.Files(project + "/out") {
		switch r.IntN(20) {
		case 0:
			disk.Remove(name)
		case 1:
			disk.Write(name, "edited by hand")
		}
	}
	w = proto.CloneOf(w)
	w.After = nil
	if r.IntN(8) == 0 {
		w.Steps[r.IntN(len(w.Steps))].Env = map[string]string{"VERSION": "2"}
	}
	w.Steps[0].Rerun = len(w.Steps[0].Outputs) > 0 && r.IntN(8) == 0
	if r.IntN(4) > 0 {
		s.Chaos(10 * time.Second)
		s.Advance(time.Duration(r.Int64N(int64(5 * time.Second))))
	}
	id := s.submitWorkflow(w)
	if r.IntN(4) == 0 {
		// Reuse is over so soon that chaos seldom strikes in the middle of it.
		s.Advance(time.Duration(r.Int64N(int64(30 * time.Millisecond))))
		s.CrashLeader()
		s.StartLeader()
	}
	if s.wait(id).State == failed && r.IntN(2) == 0 {
		s.retry(id)
		s.wait(id)
	}
	if w.Steps[0].Rerun {
		require.Zero(s, s.steps(id)[w.Steps[0].Name].Reused)
	}
}
