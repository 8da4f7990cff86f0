//go:build unix

package scenarios

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience only bounds a test that has gone wrong.
const (
	patience  = 90 * time.Second
	pollEvery = 50 * time.Millisecond
)

// quickTimeout is for the tests in which a worker must go offline. It leaves room for a busy machine.
var quickTimeout = []string{"--heartbeat-interval", "1s", "--heartbeat-timeout", "4s"}

// lab is a directory, and the processes that a test runs in it. Clients use the token of the server named a.
type lab struct {
	testing.TB
	dir string
	// binary is the muster that the lab starts.
	binary string
}

func newLab(t *testing.T) lab {
	t.Parallel()
	return newLabAlone(t)
}

// newLabAlone is for benchmarks, beside which nothing else may run.
func newLabAlone(t testing.TB) lab {
	l := lab{t, t.TempDir(), "muster"}
	require.NoError(t, os.Mkdir(l.path("bin"), 0o700))
	require.NoError(t, os.Mkdir(l.path("output"), 0o700))
	l.write("bin/hold", holdScript)
	return l
}

func (l lab) path(name string) string { return filepath.Join(l.dir, name) }

// read gives nothing for a file that does not exist yet.
func (l lab) read(name string) string {
	text, _ := os.ReadFile(l.path(name))
	return string(text)
}

// write makes an executable file. A process forked while it is open would keep it from being executed.
func (l lab) write(name, text string) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(l, os.WriteFile(l.path(name), []byte(text), 0o700))
}

func (l lab) until(what string, condition func() bool) {
	l.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(pollEvery) {
		require.True(l, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// process is killed when its test ends. Its output goes to files, which can be read while it runs.
type process struct {
	lab    lab
	cmd    *exec.Cmd
	output string
	ended  chan struct{}
}

var lastProcess atomic.Int64

func (l lab) spawn(program string, args ...string) *process {
	l.Helper()
	ctx, kill := context.WithTimeout(context.Background(), 3*patience)
	p := &process{l, exec.CommandContext(ctx, program, args...), fmt.Sprint("output/", lastProcess.Add(1)), make(chan struct{})}
	l.Cleanup(kill)
	create := func(stream string) *os.File {
		file, err := os.Create(l.path(p.output + stream))
		require.NoError(l, err)
		return file
	}
	stdout, stderr := create(".out"), create(".err")
	defer func() { _, _ = stdout.Close(), stderr.Close() }()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = l.dir, stdout, stderr
	p.cmd.Env = []string{
		"PATH=" + l.path("bin") + ":" + os.Getenv("PATH"), "HOME=" + l.dir, "MUSTER_DIR=" + l.path("a"), "GORACE=atexit_sleep_ms=0",
	}
	require.NoError(l, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	l.Cleanup(func() {
		kill()
		<-p.ended
		require.NotContains(l, p.stderr(), "DATA RACE")
	})
	return p
}

func (p *process) stdout() string { return p.lab.read(p.output + ".out") }
func (p *process) stderr() string { return p.lab.read(p.output + ".err") }

func (p *process) signal(signal syscall.Signal) *process {
	require.NoError(p.lab, p.cmd.Process.Signal(signal))
	return p
}

func (p *process) kill() { p.signal(syscall.SIGKILL).exits(-1) }

// status waits for the process. It gives -1 if a signal killed it.
func (p *process) status() int {
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) exits(status int) *process {
	p.lab.Helper()
	got := p.status()
	require.Equal(p.lab, status, got, "%q wrote to stderr:\n%s", p.cmd.Args, p.stderr())
	return p
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// says waits for text on stderr.
func (p *process) says(text string) *process {
	p.lab.Helper()
	p.lab.until("a process says "+text, func() bool { return !p.running() || strings.Contains(p.stderr(), text) })
	require.Contains(p.lab, p.stderr(), text)
	return p
}

// keepLog shows the process's log if the test fails.
func (p *process) keepLog() *process {
	p.lab.Cleanup(func() {
		if p.lab.Failed() {
			p.lab.Logf("%q wrote:\n%s", p.cmd.Args, p.stderr())
		}
	})
	return p
}

func (l lab) start(args ...string) *process { return l.spawn(l.binary, args...) }

// muster runs a command that must succeed, and gives its stdout.
func (l lab) muster(args ...string) string {
	l.Helper()
	return l.start(args...).exits(0).stdout()
}

func (l lab) submit(args ...string) (id string) {
	l.Helper()
	return strings.TrimSpace(l.muster(append([]string{"submit"}, args...)...))
}

// server is a node with no worker. Its directory has its name.
type server struct {
	*process
	name, address string
}

func (l lab) startServer(name string, flags ...string) *server {
	l.Helper()
	s := &server{name: name, address: freeAddress()}
	s.process = l.start(append([]string{"node", "--dir", name, "--listen", s.address, "--no-worker", "--min-quality", "0"}, flags...)...)
	s.keepLog().says("serving on")
	return s
}

// restart gives only what the manual says that a restart needs.
func (s *server) restart() {
	s.process = s.lab.start("node", "--dir", s.name, "--listen", s.address, "--no-worker")
	s.keepLog().says("serving on")
}

// startServers gives three, once the tokens of the first name them all.
func (l lab) startServers(flags ...string) []*server {
	l.Helper()
	servers := []*server{l.startServer("a", flags...), l.startServer("b", "--join", "a/server.token"), l.startServer("c", "--join", "a/server.token")}
	l.until("the tokens name every server", func() bool {
		return strings.Count(l.read("a/client.token")+l.read("a/worker.token"), "127.0.0.1:") == 2*len(servers)
	})
	return servers
}

func (l lab) startWorker(name, cpus string, flags ...string) *process {
	l.Helper()
	p := l.start(append([]string{"worker", "--join", "a/worker.token", "--name", name, "--cpus", cpus, "--gpu-ids", ""}, flags...)...).keepLog()
	l.until(name+" takes work", func() bool { return l.worker(name).Accepting })
	return p
}

var (
	firstPort = rand.Int64N(10_000)
	portsUsed atomic.Int64
)

// freeAddress keeps below the ports that systems hand out, so that a server finds its own still free after a restart.
func freeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 20_000+(firstPort+portsUsed.Add(1))%10_000)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}
