package campaign

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

// hangLimit turns a hang into a failure. No test should come near it.
const hangLimit = 2 * time.Minute

// binary is the muster under test.
var binary string

func TestMain(m *testing.M) {
	cluster.Main()
	if len(os.Args) == 5 && os.Args[1] == embedderCommand {
		if err := workAsEmbedder(os.Args[2], os.Args[3], os.Args[4]); err != nil {
			log.Fatal(err)
		}
		return
	}
	if os.Getenv("MUSTER_FAULTS") == "" || os.Getenv("MUSTER_CAMPAIGN_DIR") != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "muster-binary-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "muster")
	if output, err := exec.Command("go", "build", "-o", binary, "../..").CombinedOutput(); err != nil {
		panic(string(output))
	}
	m.Run()
}

// node is one server on loopback.
type node struct {
	*testing.T
	dir     string
	log     *os.File
	process *exec.Cmd
}

func newNode(t *testing.T) *node {
	if binary == "" {
		t.Skip("set MUSTER_FAULTS; it needs root")
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	n := &node{T: t, dir: t.TempDir(), log: log}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of the node in %s:\n%s", n.dir, n.logged())
		}
		require.NoError(t, log.Close())
	})
	return n
}

func (n *node) logged() string {
	text, err := os.ReadFile(n.log.Name())
	require.NoError(n, err)
	return string(text)
}

// spawn starts a process that writes to the node's log, and ends with the test at the latest.
func (n *node) spawn(args ...string) *exec.Cmd {
	process := exec.Command(binary, args...)
	process.Stdout, process.Stderr = n.log, n.log
	require.NoError(n, process.Start())
	n.Cleanup(func() {
		if process.Process.Signal(syscall.SIGKILL) == nil {
			_ = process.Wait()
		}
	})
	return process
}

func (n *node) start(flags ...string) {
	n.process = n.spawn(append([]string{"node", "--dir", n.dir, "--listen", "127.0.0.1:0", "--min-quality", "0"}, flags...)...)
}

// serve returns once the node has written its tokens, which it does when it serves. To poll with a command would be to
// read the directory, and to keep the node from starting meanwhile.
func (n *node) serve(flags ...string) {
	require.NoError(n, os.RemoveAll(n.token("client")))
	n.start(flags...)
	n.eventually("the node serves", func() bool {
		_, err := os.Stat(n.token("client"))
		return err == nil
	})
}

func (n *node) token(kind string) string { return filepath.Join(n.dir, kind+".token") }

func (n *node) kill() {
	require.NoError(n, n.process.Process.Kill())
	require.ErrorContains(n, n.process.Wait(), "killed", "the node had ended by itself")
}

func (n *node) try(command string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(n.Context(), hangLimit)
	defer cancel()
	output, err := exec.CommandContext(ctx, binary, append([]string{command, "--dir", n.dir}, args...)...).CombinedOutput()
	require.NoError(n, ctx.Err(), "muster %s hangs", command)
	return string(output), err
}

func (n *node) must(command string, args ...string) string {
	output, err := n.try(command, args...)
	require.NoError(n, err, "%s", output[max(0, len(output)-2000):])
	return output
}

func (n *node) eventually(what string, condition func() bool) {
	n.Helper()
	pace := time.NewTicker(20 * time.Millisecond)
	defer pace.Stop()
	for start := time.Now(); !condition(); <-pace.C {
		require.Less(n, time.Since(start), hangLimit, "never so: %s", what)
	}
}

// item is 100 kB.
var item = strings.Repeat("x", 100_000)

// bulk gives the arguments that submit so many items, which no worker runs. Repeating them makes no second workflow.
func (n *node) bulk(name string, items int) []string {
	file := filepath.Join(n.TempDir(), "items")
	require.NoError(n, os.WriteFile(file, []byte(strings.Repeat(item+"\n", items)), 0o600))
	return []string{"--name", name, "--key", name, "--where", "is=nowhere", "true", "::::", file}
}

func (n *node) requireBulk(name string, items int) {
	require.Equal(n, items, strings.Count(n.must("jobs", name, "--json"), item), "the items of %s", name)
}
