package process

import (
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// quickAttributes gives what a test spawns with, and a transcript of the child's output. It skips the test where clone3
// is missing or forbidden, and otherwise ties the test to its thread, whose end kills the child.
func quickAttributes(t *testing.T) (*syscall.ProcAttr, transcript) {
	if _, _, errno := unix.RawSyscall(unix.SYS_CLONE3, 0, 0, 0); errno != unix.EINVAL {
		t.Skip("clone3 cannot be used here:", errno)
	}
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	out, w := newTranscript(t)
	return &syscall.ProcAttr{
		Dir: t.TempDir(), Env: append(baseEnv(), "EMPTY="), Files: []uintptr{w.Fd(), w.Fd(), w.Fd()}, Sys: commandAttributes(),
	}, out
}

func TestAQuickSpawnMakesTheSameProcessAsForkExec(t *testing.T) {
	attr, out := quickAttributes(t)
	const script = `echo $(
		pwd; printf '[%s]' "$@"; env | sort; ulimit -Sn; grep -E 'Sig(Ign|Cgt)' /proc/$$/status
		set -- $(cat /proc/$$/stat); echo "parent $4, leads its group: $(($1 == $5)), session $6"
	) >&2`
	args := []string{"sh", "-c", script, "name", "", "two words"}
	describe := func(pid int) string {
		_, err := unix.Wait4(pid, nil, 0, nil)
		require.NoError(t, err)
		return out.line(t)
	}

	pid, err := syscall.ForkExec("/bin/sh", args, attr)
	require.NoError(t, err)
	expected := describe(pid)
	require.Contains(t, expected, "leads its group: 1")
	pid, ok := spawnQuickly("/bin/sh", args, attr)
	require.True(t, ok)
	assert.Equal(t, expected, describe(pid))
}

func TestAQuickSpawnThatFailsLeavesNoChild(t *testing.T) {
	attr, _ := quickAttributes(t)
	lost := *attr
	lost.Dir += "/missing"
	for path, attr := range map[string]*syscall.ProcAttr{"/bin/sh": &lost, os.DevNull: attr} {
		pid, ok := spawnQuickly(path, []string{"sh", "-c", ":"}, attr)
		assert.False(t, ok, path)
		require.Positive(t, pid)
		_, err := unix.Wait4(pid, nil, unix.WNOHANG, nil)
		assert.Equal(t, unix.ECHILD, err, path)
	}
}
