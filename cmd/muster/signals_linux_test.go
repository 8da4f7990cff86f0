package main

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func isStopped(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return strings.Contains(string(stat), ") T ")
}

func TestAWriterThatOutlastsItsScriptFinishesItsFile(t *testing.T) {
	b := newBench(t)
	run := b.start("run", "--linger", "1h", "bash", "-c", "seq 3 > >(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; cat > file)").exits(0)
	require.Equal(t, "1\n2\n3\n", b.read("file"))
	require.Empty(t, run.stderr.String())
}

func TestAnEndedLeftoverIsNamedInTheLogTheJSONAndTheSummary(t *testing.T) {
	b := newBench(t)
	const script = `sleep 600 & until [ "$(cat /proc/$!/comm)" = sleep ]; do :; done`
	run := b.start("run", "--dir", "state", "--linger", "0", "--shell", script).exits(0)
	require.Contains(t, run.stderr.String(), "after the command had exited: sleep\n")
	require.Contains(t, run.stderr.String(), "1 command left running (sleep)")
	require.Contains(t, b.muster("jobs", "1", "--dir", "state", "--json"), `"leftovers":["sleep"]`)
}

func TestCtrlZSuspendsThePrivateRunsJobs(t *testing.T) {
	b := newBench(t)
	require.NoError(t, syscall.Mkfifo(b.path("gate"), 0o600))
	run := b.prepare("run", "--shell", "echo $$ >> pids; read line < gate; echo $line")
	// A group of its own is not orphaned, whatever runs the tests.
	run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	run.start()
	job := b.pids(1)[0]
	run.signal(syscall.SIGTSTP)
	b.until("both are stopped", func() bool { return isStopped(job) && isStopped(run.Process.Pid) })
	run.signal(syscall.SIGCONT)
	b.until("the job goes on", func() bool { return !isStopped(job) })
	b.write("gate", "resumed\n")
	require.Equal(t, "resumed\n", run.exits(0).stdout.String())
}

func TestTERMToAWorkerAndAllItsDescendantsHandsTheJobsBack(t *testing.T) {
	b := newBench(t)
	node := b.startNode("127.0.0.1:0")
	b.muster("submit", "--dir", "node", "--cpus", "0.1", "--array", "1-2", "--shell",
		`if [ {} = 2 ]; then trap 'exit 0' TERM; fi; sleep 600 & printf '%s\n' $PPID $$ >> pids; wait`)
	for _, pid := range append(b.pids(4), node.Process.Pid) {
		require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
	}
	node.exits(0)
	require.Equal(t, 2, strings.Count(b.muster("jobs", "1", "--dir", "node", "--json"), `"outcome":"handed_back"`))
}
