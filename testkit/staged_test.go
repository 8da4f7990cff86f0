package testkit_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// shout is a command that writes its first file to its second, in capitals.
func shout(c testkit.Command) testkit.Exit {
	text, found := c.Read(c.Args[1])
	if !found {
		return testkit.Exit{Code: 1}
	}
	return testkit.Exit{Writes: &testkit.Writes{c.Args[2]: strings.ToUpper(text)}}
}

func stageShout(sim *testkit.Sim, pool *testkit.Pool, options ...cluster.Option) *cluster.Run {
	w := cluster.NewWorkflow("shout")
	w.Command([]string{"shout", "in.txt", "out.txt"}, append(options, cluster.Dir("/home"), cluster.Outputs("out.txt"))...)
	run, err := w.Submit(sim.Context(), pool, cluster.Stage())
	require.NoError(sim, err)
	return run
}

func onlyJob(sim *testkit.Sim, pool *testkit.Pool, run *cluster.Run) *messages.Job {
	jobs, err := messages.Call(sim.Context(), pool, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: run.ID()}})
	require.NoError(sim, err)
	return jobs.Jobs[0]
}

func requireFetched(sim *testkit.Sim, run *cluster.Run, disk *testkit.Disk, want string) {
	require.NoError(sim, run.Wait(sim.Context()))
	require.NoError(sim, run.Fetch(sim.Context(), "/fetched"))
	got, _ := disk.Read("/fetched/out.txt")
	require.True(sim, got == want, "fetched %.40q", got)
}

func TestAStagedCommandSeesOnlyItsInputsAsTheyWereAtTheSubmit(t *testing.T) {
	testkit.Check(t, 3, func(sim *testkit.Sim) {
		disk := sim.NewDisk()
		disk.Write("/home/in.txt", "hello")
		disk.Write("/home/other.txt", "private")
		pool := sim.Cluster(testkit.SubmitterDisk(disk), testkit.Commands(func(c testkit.Command) testkit.Exit {
			require.Equal(sim, []string{"in.txt"}, c.Inputs)
			for _, name := range []string{"other.txt", "/home/in.txt"} {
				_, found := c.Read(name)
				require.False(sim, found, name)
			}
			return shout(c)
		}))
		run := stageShout(sim, pool)
		disk.Write("/home/in.txt", "edited")
		requireFetched(sim, run, disk, "HELLO")
	})
}

func TestTransfersTakeTimeThatNoTimeoutCountsAndGoOnAfterACut(t *testing.T) {
	testkit.Explore(t, seeds.Count(3), func(sim *testkit.Sim) {
		disk, text := sim.NewDisk(), strings.Repeat("a", 60_000)
		disk.Write("/home/in.txt", text)
		pool := sim.Cluster(testkit.SubmitterDisk(disk), testkit.Commands(shout), testkit.FileRate(1000), testkit.JobsTake(time.Second))
		run := stageShout(sim, pool, cluster.Timeout(2*time.Second))
		sim.Advance(30 * time.Second)
		fetching := onlyJob(sim, pool, run).Fetching
		require.EqualValues(sim, len(text), fetching.GetTotal())
		require.InDelta(sim, 29_000, fetching.GetDone(), 2000)

		pool.Worker(0).Restart()
		sim.Advance(time.Minute)
		pool.RestartLeader()
		requireFetched(sim, run, disk, strings.ToUpper(text))
		require.EqualValues(sim, len(text), pool.Worker(0).Fetched())
		require.Len(sim, onlyJob(sim, pool, run).Attempts, 2)
	})
}

func TestAStagedJobIsReusedUntilItsFilesAreGone(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		disk := sim.NewDisk()
		disk.Write("/home/in.txt", "hello")
		pool := sim.Cluster(testkit.SubmitterDisk(disk), testkit.Commands(shout))
		var runs []*cluster.Run
		isReused := func() bool {
			pool.SweepFiles()
			run := stageShout(sim, pool)
			runs = append(runs, run)
			requireFetched(sim, run, disk, "HELLO")
			return onlyJob(sim, pool, run).Reused
		}
		require.False(sim, isReused())
		require.True(sim, isReused())
		for _, run := range runs {
			_, err := messages.Call(sim.Context(), pool, &messages.ForgetRequest{Id: run.ID()})
			require.NoError(sim, err)
		}
		require.False(sim, isReused())
	})
}

// behave is a command whose output depends on every byte that it may read, and on nothing else.
func (p *pipeline) behave(c testkit.Command) testkit.Exit {
	given := p.givenBy(c, c.Read)
	exit := testkit.Exit{Writes: &testkit.Writes{c.Outputs[0]: fmt.Sprintf("%x", sha256.Sum256([]byte(given)))}}
	if strings.Contains(given, "corrupt") {
		exit.Code = 1
	}
	return exit
}

// outputsOn runs the pipeline to its end, and gives the files that are then in the folder. It gives nil if chaos has failed a job.
func (p *pipeline) outputsOn(sim *testkit.Sim, pool *testkit.Pool, disk *testkit.Disk, staged bool) map[string]string {
	for _, name := range slices.Sorted(maps.Keys(p.sources)) {
		disk.Write("/project/"+name, p.sources[name])
	}
	disk.Remove("/project/out")
	w := p.workflow()
	w.Stage = staged
	submitted, err := cluster.Submit(sim.Context(), pool, &messages.SubmitRequest{Workflow: w})
	require.NoError(sim, err)
	run, err := cluster.Attach(sim.Context(), pool, submitted.Id)
	require.NoError(sim, err)
	if err := run.Wait(sim.Context()); err != nil {
		require.ErrorAs(sim, err, new(*cluster.Failure))
	}
	jobs, err := messages.Call(sim.Context(), pool, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: submitted.Id}, PageSize: 1000})
	require.NoError(sim, err)
	if slices.ContainsFunc(jobs.Jobs, func(job *messages.Job) bool { return strings.Contains(job.Error, "lost its worker") }) {
		return nil
	}
	if staged {
		require.NoError(sim, run.Fetch(sim.Context(), "/project"))
	}
	outputs := map[string]string{}
	for _, name := range disk.Files("/project/out") {
		outputs[name], _ = disk.Read(name)
	}
	return outputs
}

func TestAfterAnyEditAStagedPipelineGivesTheBytesOfARunInPlace(t *testing.T) {
	compared := 0
	testkit.Explore(t, seeds.Count(25), func(sim *testkit.Sim) {
		p, home := newPipeline(sim.Rand()), sim.NewDisk()
		commands := testkit.Commands(p.behave)
		remote := sim.Cluster(testkit.Workers(3), testkit.SubmitterDisk(home), testkit.JobsTake(time.Second), testkit.FileRate(100), commands)
		for range 4 {
			if sim.Rand().IntN(2) == 0 {
				remote.Chaos(10 * time.Second)
			}
			staged := p.outputsOn(sim, remote, home, true)
			remote.Heal()
			disk := sim.NewDisk()
			inPlace := p.outputsOn(sim, sim.Cluster(testkit.SharedDisk(disk), commands), disk, false)
			if staged != nil {
				require.Equal(sim, inPlace, staged)
				compared += len(staged)
			}
			p.edit(sim, home)
		}
	})
	require.Positive(t, compared)
}
