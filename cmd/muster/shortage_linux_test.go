package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// withOpenFiles has the process start under a hard limit on its descriptors.
func (p *process) withOpenFiles(limit string) *process {
	p.Args = append([]string{"sh", "-c", `ulimit -n "$0" && exec "$@"`, limit, p.Path}, p.Args[1:]...)
	p.Path = "/bin/sh"
	return p
}

func TestARunThatIsShortOfDescriptorsTakesFewerJobsAndSaysSoOnce(t *testing.T) {
	b := newBench(t)
	run := b.prepare("run", "-j", "64", "--array", "1-100", "echo").withOpenFiles("64").start().exits(0)
	assert.Len(t, strings.Fields(run.stdout.String()), 100)
	assert.Equal(t, 1, strings.Count(run.stderr.String(), "the limit on open files is 64; raise it with `ulimit -n`"), &run.stderr)
}

func TestARunThatCannotStartOneJobSaysWhy(t *testing.T) {
	run := newBench(t).prepare("run", "true").withOpenFiles("12").start().exits(1)
	assert.Contains(t, run.stderr.String(), "cannot start even one job: short of file descriptors: the limit on open files is 12")
}

func TestAWorkerThatBecomesShortLeavesItsJobsToOthersAndTakesMoreAfterwards(t *testing.T) {
	b := newBench(t)
	b.startLogged("node.log", "node", "--dir", "node", "--listen", "127.0.0.1:0", "--no-worker", "--min-quality", "0", "--heartbeat-interval", "200ms")
	b.until("the node serves", func() bool { return b.read("node/worker.token") != "" && b.read("node/client.token") != "" })
	join := func(name, cpus string) *process {
		worker := b.startLogged(name+".log", "worker", "--join", "node/worker.token", "--name", name, "--cpus", cpus)
		b.until(name+" joins", func() bool { return strings.Contains(b.read(name+".log"), "connected to the leader") })
		return worker
	}
	startedOn := func(worker string) int {
		marks, _ := filepath.Glob(b.path("started-*-on-" + worker))
		return len(marks)
	}
	gate, err := os.Create(b.path("gate"))
	require.NoError(t, err)
	require.NoError(t, unix.Flock(int(gate.Fd()), unix.LOCK_EX))

	short := join("short", "64").Process.Pid
	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(short, unix.RLIMIT_NOFILE, nil, &usual))
	require.NoError(t, unix.Prlimit(short, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: usual.Max}, nil))
	b.muster("submit", "--dir", "node", "--array", "1-24", "--shell", "mkdir started-{}-on-$MUSTER_WORKER && exec flock -s gate true")
	b.until("the worker says that it is short", func() bool { return strings.Contains(b.read("short.log"), "open files") })
	join("other", "6")
	b.until("the other worker is full too", func() bool { return startedOn("other") == 6 })
	assert.Less(t, startedOn("short"), 18)
	assert.Regexp(t, `"name":"short".*"slots":1?\d\b`, b.muster("workers", "--dir", "node", "--json"))
	require.NoError(t, unix.Prlimit(short, unix.RLIMIT_NOFILE, &usual, nil))
	b.until("all jobs run", func() bool { return startedOn("short") == 18 })

	require.NoError(t, gate.Close())
	b.muster("wait", "--dir", "node", "1")
	assert.NotContains(t, b.muster("jobs", "--dir", "node", "1", "--json"), `"number":2`)
	assert.Equal(t, 1, strings.Count(b.read("short.log"), "ulimit -n"), b.read("short.log"))
}
