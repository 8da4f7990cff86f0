package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestRunAndWaitSayThatTheOnlyWorkerCannotStartAJob(t *testing.T) {
	b := newBench(t)
	b.startLogged("node.log", "node", "--dir", "node", "--listen", "127.0.0.1:0", "--no-worker", "--min-quality", "0")
	b.until("the node serves", func() bool { return b.read("node/worker.token") != "" && b.read("node/client.token") != "" })
	worker := b.startLogged("worker.log", "worker", "--join", "node/worker.token").Process.Pid
	b.until("the worker joins", func() bool { return strings.Contains(b.read("worker.log"), "connected to the leader") })
	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(worker, unix.RLIMIT_NOFILE, nil, &usual))
	require.NoError(t, unix.Prlimit(worker, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 8, Max: usual.Max}, nil))
	// The worker starts with one helper, which this job takes from it. It has no descriptors for another.
	b.start("run", "--dir", "node", "--shell", "kill -9 $PPID").exits(1)

	b.startLogged("run.log", "run", "--dir", "node", "true")
	b.until("workers shows it", func() bool { return strings.Contains(b.muster("workers", "--dir", "node"), "no (cannot start a job)") })
	b.startLogged("wait.log", "wait", "--dir", "node", "2")
	b.until("why names it", func() bool {
		return strings.Contains(b.muster("why", "--dir", "node", "2"), "1 too short of descriptors")
	})
	for _, log := range []string{"run.log", "wait.log"} {
		b.until(log+" explains", func() bool { return strings.Contains(b.read(log), `nothing has run for 5s: step "true" needs 1 cpu`) })
	}
}
