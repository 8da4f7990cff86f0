package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// slurmLab has a server, and the Slurm of .ci/with-slurm. The tests share that, so they do not run in parallel.
type slurmLab struct{ lab }

func newSlurmLab(t *testing.T) slurmLab {
	if os.Getenv("MUSTER_TEST_SLURM") == "" {
		t.Skip("it needs a Slurm of its own; run it under .ci/with-slurm")
	}
	l := slurmLab{newLabAlone(t)}
	l.startServer("a")
	t.Cleanup(func() {
		l.slurm("scancel", "--me")
		l.untilQueueIs()
	})
	return l
}

func (l slurmLab) slurm(program string, args ...string) string {
	l.Helper()
	output, err := exec.Command(program, args...).CombinedOutput() //nolint:noctx // It also runs after the test's context has ended.
	require.NoError(l, err, string(output))
	return string(output)
}

func (l slurmLab) untilQueueIs(states ...string) {
	l.Helper()
	l.until("the queue holds "+strings.Join(states, " "), func() bool {
		return slices.Equal(states, strings.Fields(l.slurm("squeue", "--noheader", "--sort=i", "--format=%T")))
	})
}

func (l slurmLab) startPool(args ...string) *process {
	command := []string{"SLURM_CONF=" + os.Getenv("SLURM_CONF"), "muster", "pool", "slurm", "--interval", "1s"}
	return l.spawn("env", append(command, args...)...).keepLog()
}

func submissions(pool *process) int { return strings.Count(pool.stderr(), "submitted an allocation") }

func TestJobsFinishThroughSlurmAllocationsThatEndInTheirMiddle(t *testing.T) {
	l := newSlurmLab(t)
	pool := l.startPool("--max", "2", "--time", "5s", "--idle-timeout", "2s", "--", "--cpus-per-task=4")
	id := l.submit("--array", "1-200", "--cpus", "0.25", "--shell", "sleep 1.5; : {}")

	// One allocation is ended by Slurm, and the others by their time.
	l.until("jobs run", func() bool { return strings.Contains(l.muster("jobs", id), "running") })
	running := strings.Fields(l.slurm("squeue", "--noheader", "--states=running", "--format=%i"))
	l.slurm("scancel", running[0])
	l.muster("wait", id)

	jobs := l.jobs(id)
	require.Len(t, jobs, 200)
	cutOn := map[string]bool{}
	for _, job := range jobs {
		require.Equal(t, "succeeded", job.State)
		require.NotContains(t, outcomes(job), "failed")
		for _, attempt := range job.Attempts[:len(job.Attempts)-1] {
			cutOn[attempt.Worker] = true
		}
	}
	require.Greater(t, len(cutOn), 1, "allocations were to end in the middle of jobs")
	l.untilQueueIs()
	pool.signal(syscall.SIGINT).exits(0).says("no allocation is left")
	tokens, _ := filepath.Glob(l.path(".muster-slurm/*/worker.token"))
	require.Empty(t, tokens)
}

func TestASlurmPoolFindsItsAllocationsAgainAndCancelsNoOthers(t *testing.T) {
	l := newSlurmLab(t)
	l.slurm("sbatch", "--hold", "--job-name=muster-other", "--output=/dev/null", "--wrap=true")
	args := []string{"--max", "20", "--time", "1h", "--", "-c", "2", "--begin=now+1hour"}
	first := l.startPool(args...)
	id := l.submit("true", ":::", "1", "2", "3")
	first.says("BeginTime")
	l.untilQueueIs("PENDING", "PENDING", "PENDING")
	l.startPool(args...).exits(1).says("already running")

	token := strings.TrimSpace(l.read("a/worker.token"))
	secret := token[strings.LastIndex(token, "/")+1:]
	queued := strings.Fields(l.slurm("squeue", "--noheader", "--sort=i", "--format=%i"))
	require.NotContains(t, l.slurm("scontrol", "show", "job")+l.slurm("scontrol", "write", "batch_script", queued[1], "-"), secret)

	first.kill()
	second := l.startPool(args...).says("found allocations of this pool: count=2")
	l.muster("cancel", id)
	l.untilQueueIs("PENDING")
	require.Zero(t, submissions(second))

	l.submit("true")
	second.says("submitted")
	second.signal(syscall.SIGINT).exits(0)
	require.Equal(t, "muster-other\n", l.slurm("squeue", "--noheader", "--format=%j"))
}

func TestASlurmPoolSaysWhyItGetsNoWorkers(t *testing.T) {
	l := newSlurmLab(t)
	l.submit("true")
	l.submit("--cpus", "64", "true")
	refused := l.startPool("--max", "5", "--time", "1h", "--", "-c2", "--partition=nowhere")
	refused.says("invalid partition").says("next_try_in=4s")
	require.Equal(t, 1, strings.Count(refused.stderr(), "it has 2 cpus on a node"))

	// No Go program starts with this variable.
	dying := l.startPool("--max", "5", "--time", "1h", "--", "-c2", "--export=ALL,GOMEMLIMIT=much")
	dying.says("before a worker of it joined").says("malformed GOMEMLIMIT")
}

func TestASlurmAllocationHasAWorkerOnEachNode(t *testing.T) {
	if os.Getenv("MUSTER_TEST_SLURM") == "1" {
		t.Skip("it needs NODES=2")
	}
	l := newSlurmLab(t)
	const label = "note=it's $(touch run) `touch run`"
	pool := l.startPool("--max", "3", "--time", "1h", "--idle-timeout", "4s", "--label", label,
		"--worker-flag=--cache-dir=cache\n#SBATCH --hold\n", "--", "-N2", "-c3")
	id := l.submit("--gang", "2", "--cpus", "3", "--where", label, "true")
	l.muster("wait", id)
	jobs := l.jobs(id)
	require.NotEqual(t, jobs[0].Attempts[0].Worker, jobs[1].Attempts[0].Worker)
	l.untilQueueIs()
	require.Equal(t, 1, submissions(pool))
	require.NoFileExists(t, l.path("run"))
}
