package campaign

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// lone is one server on loopback, with its own worker.
type lone struct {
	*testing.T
	binary, dir string
	process     *exec.Cmd
}

func newLone(t *testing.T) *lone {
	if os.Getenv("MUSTER_FAULTS") == "" {
		t.Skip("set MUSTER_FAULTS; it needs root")
	}
	l := &lone{T: t, binary: filepath.Join(t.TempDir(), "muster"), dir: t.TempDir()}
	output, err := exec.Command("go", "build", "-o", l.binary, "../..").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return l
}

func (l *lone) start() {
	l.process = exec.Command(l.binary, "node", "--dir", l.dir, "--listen", "127.0.0.1:0", "--min-quality", "0", "--cpus", "8")
	require.NoError(l, l.process.Start())
}

func (l *lone) kill() {
	require.NoError(l, l.process.Process.Kill())
	require.ErrorContains(l, l.process.Wait(), "killed", "the node had ended by itself")
}

func (l *lone) try(command string, args ...string) (string, error) {
	output, err := exec.Command(l.binary, append([]string{command, "--dir", l.dir}, args...)...).CombinedOutput()
	return string(output), err
}

func (l *lone) must(command string, args ...string) string {
	output, err := l.try(command, args...)
	require.NoError(l, err, output)
	return output
}

func (l *lone) awaitServing() {
	require.Eventually(l, func() bool {
		output, _ := l.try("workers", "--json")
		return strings.Contains(output, `"accepting":true`)
	}, time.Minute, 20*time.Millisecond)
}

func TestAFullDiskRefusesClearlyAndRecovers(t *testing.T) {
	l := newLone(t)
	require.NoError(t, syscall.Mount("tmpfs", l.dir, "tmpfs", 0, "size=48m"))
	defer func() { require.NoError(t, syscall.Unmount(l.dir, syscall.MNT_DETACH)) }()
	l.start()
	defer l.kill()
	l.awaitServing()
	gate := filepath.Join(t.TempDir(), "gate")
	require.NoError(t, syscall.Mkfifo(gate, 0o600))
	l.must("submit", "--name", "before", "cat", gate)

	filler := filepath.Join(l.dir, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 64<<20), 0o600), syscall.ENOSPC)
	// The log has room set aside, so it takes a large submit to fill that too.
	items := filepath.Join(t.TempDir(), "items")
	require.NoError(t, os.WriteFile(items, []byte(strings.Repeat(strings.Repeat("x", 100_000)+"\n", 150)), 0o600))
	output, err := l.try("submit", "--name", "during", "true", "::::", items)
	require.Error(t, err)
	require.Regexp(t, regexp.QuoteMeta(l.dir)+`/muster-state/\S+: no space left`, output)

	require.NoError(t, os.Remove(filler))
	require.NoError(t, os.WriteFile(gate, []byte("kept"), 0o600))
	l.must("wait", "before")
	require.Equal(t, "kept", l.must("logs", "before"))
	require.NotContains(t, l.must("jobs", "before", "--json"), `"number":2`)
	require.NotContains(t, l.must("status"), "during")
	require.Contains(t, l.must("run", "echo", "after"), "after")
}

func TestKillsDuringStartUpAndSnapshotsLoseNothing(t *testing.T) {
	l, random := newLone(t), rand.New(rand.NewPCG(1, 1))
	// Each submit adds 12 MB to the raft log, so every few rounds a snapshot is under way.
	items := filepath.Join(t.TempDir(), "items")
	require.NoError(t, os.WriteFile(items, []byte(strings.Repeat(strings.Repeat("x", 100_000)+"\n", 120)), 0o600))
	killSoon := func(within time.Duration) {
		<-time.After(time.Duration(random.Int64N(int64(within))))
		l.kill()
	}
	const rounds = 12
	for round := range rounds {
		for range 4 {
			l.start()
			killSoon(time.Duration(round+2) * 20 * time.Millisecond)
		}
		l.start()
		l.awaitServing()
		l.must("submit", "--name", fmt.Sprint("w", round), "--where", "is=nowhere", "true", "::::", items)
		killSoon(150 * time.Millisecond)
	}
	for round := range rounds {
		require.Equal(t, 120, strings.Count(l.must("jobs", fmt.Sprint("w", round), "--json"), strings.Repeat("x", 100_000)))
	}
}
