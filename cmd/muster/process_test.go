//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// bench is a directory in which a test runs real muster processes.
type bench struct {
	*testing.T
	dir string
}

func newBench(t *testing.T) bench {
	t.Parallel()
	b := bench{t, t.TempDir()}
	require.NoError(t, os.Mkdir(b.path("tmp"), 0o700))
	return b
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

// process is a muster that is killed if the test ends first.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

func (b bench) prepare(args ...string) *process {
	ctx, cancel := context.WithTimeout(b.Context(), 2*patience)
	b.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, "muster", args...), t: b.T}
	p.Dir, p.Stdout, p.Stderr = b.dir, &p.stdout, &p.stderr
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "TMPDIR=" + b.path("tmp"), "GORACE=atexit_sleep_ms=0"}
	return p
}

func (p *process) start() *process {
	require.NoError(p.t, p.Start())
	p.t.Cleanup(func() { _ = p.Wait() })
	return p
}

func (p *process) signal(signal os.Signal) *process {
	require.NoError(p.t, p.Process.Signal(signal))
	return p
}

// exits waits for the process, which must end with this status, or with -1 if a signal is to kill it.
func (p *process) exits(status int) *process {
	p.t.Helper()
	_ = p.Wait()
	require.Equal(p.t, status, p.ProcessState.ExitCode(), "%q wrote to stderr:\n%s", p.Args, &p.stderr)
	// Supervision hides a panic from everything but the log.
	require.NotContains(p.t, p.stderr.String(), "panicked", p.Args)
	return p
}

func (b bench) start(args ...string) *process { return b.prepare(args...).start() }

// startLogged sends stderr to a file, which can be read while the process runs.
func (b bench) startLogged(name string, args ...string) *process {
	file, err := os.Create(b.path(name))
	require.NoError(b, err)
	defer func() { require.NoError(b, file.Close()) }()
	p := b.prepare(args...)
	p.Stderr = file
	return p.start()
}

// muster runs a command that must succeed, and gives its stdout.
func (b bench) muster(args ...string) string {
	b.Helper()
	return b.start(args...).exits(0).stdout.String()
}

func (b bench) startNode(listen string) *process {
	b.Helper()
	node := b.startLogged("node.log", "node", "--dir", "node", "--listen", listen, "--min-quality", "0")
	b.until("the node serves", func() bool { return strings.Contains(b.read("node.log"), "serving on") })
	return node
}

func (b bench) until(what string, condition func() bool) {
	b.Helper()
	require.Eventually(b, condition, patience, pollEvery, "waiting until %s", what)
}

// read gives nothing for a file that does not exist yet.
func (b bench) read(name string) string {
	text, _ := os.ReadFile(b.path(name))
	return string(text)
}

func (b bench) write(name, text string) {
	require.NoError(b, os.WriteFile(b.path(name), []byte(text), 0o600))
}

// pids waits for jobs to have written this many process ids into the file pids.
func (b bench) pids(count int) []int {
	b.Helper()
	b.until("the jobs have started", func() bool { return strings.Count(b.read("pids"), "\n") >= count })
	var pids []int
	for word := range strings.FieldsSeq(b.read("pids")) {
		pid, err := strconv.Atoi(word)
		require.NoError(b, err)
		pids = append(pids, pid)
	}
	return pids
}

// anyAlive does not count a zombie, which in a container may never be reaped.
func anyAlive(pids []int) bool {
	for _, pid := range pids {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		if syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z ")) {
			return true
		}
	}
	return false
}

func jsonLines[T any](t *testing.T, text string) []T {
	var values []T
	for line := range strings.Lines(text) {
		var value T
		require.NoError(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}
