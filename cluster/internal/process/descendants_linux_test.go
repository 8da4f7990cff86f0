package process

import (
	"io"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/footprint"
	"github.com/muster/muster/cluster/internal/procfs"
)

// daemon leaves its session and its parent, and then says so.
const daemon = `(setsid sh -c 'echo ready; exec sleep 600' &)` + "\n"

func TestDaemonGetsTERMWhenTheCommandEnds(t *testing.T) {
	r, life := newRunner(t), newLifeline(t)
	for range 20 { // the daemon is caught at different points of its escape
		assert.Zero(t, run(t, r, shell(life.hold+daemon)).Code)
		require.True(t, life.cut())
	}
}

func TestStopReachesADaemon(t *testing.T) {
	life := newLifeline(t)
	command, out := watch(t, newRunner(t), shell(life.hold+daemon+"exec sleep 600"))
	out.line(t)
	command.Stop()
	assert.Equal(t, "SIGTERM", await(t, command.exits).Signal)
	assert.True(t, life.cut())
}

func TestDaemonDiesWithTheHost(t *testing.T) {
	life := newLifeline(t)
	h := startHost(t, life.hold+daemon+"exec sleep 600")
	h.line(t)
	require.NoError(t, unix.Kill(h.pid, unix.SIGKILL))
	life.awaitCut(t)
}

func TestProcessesThatKeepForkingAreEnded(t *testing.T) {
	life, dir := newLifeline(t), t.TempDir()
	// Each hop moves to a new session and exits. The count is a limit in case the test fails.
	writeFile(t, dir, "hop", `[ $1 = 10 ] && echo ready; [ $1 -lt 20000 ] && setsid sh hop $(($1+1)) &`, 0o644)
	spec := shell(life.hold + `trap "" TERM; sh hop 0; sh hop 0; exec sleep 600`)
	spec.Dir, spec.KillAfter = dir, 5*time.Millisecond
	command, out := watch(t, newRunner(t), spec)
	out.line(t)
	command.Stop()
	await(t, command.exits)
	assert.True(t, life.cut())
}

func TestOtherCommandsAreLeftAlone(t *testing.T) {
	r, life := newRunner(t), newLifeline(t)
	_, out := watch(t, r, shell(life.hold+daemon+"exec 9>&- sleep 600"))
	out.line(t)
	run(t, r, shell(daemon))
	assert.False(t, life.cut())
}

func TestOrphansAreReapedWhileTheCommandRuns(t *testing.T) {
	_, out := watch(t, newRunner(t), shell("(true & echo $!); exec sleep 600"))
	orphan := out.pid(t)
	assert.Eventually(t, func() bool { return unix.Kill(orphan, 0) == unix.ESRCH }, patience, time.Millisecond)
}

func TestCommandInheritsNoDescriptors(t *testing.T) {
	h := startHost(t, "ls /proc/$$/fd; true", "sh", "-c", `exec "$0" 7</dev/null`)
	listing, err := io.ReadAll(h.lines)
	require.NoError(t, err)
	assert.Equal(t, []string{"0", "1", "2"}, strings.Fields(string(listing)))
}

func TestCommandInheritsTheLimitOnOpenFilesThatGoRaisesForItself(t *testing.T) {
	h := startHost(t, "ulimit -Sn", "sh", "-c", `ulimit -Sn 200; exec "$0"`)
	assert.Equal(t, "200", h.line(t))
}

func TestCommandDiesWithItsHelperEvenIfTheHostCannotAct(t *testing.T) {
	life := newLifeline(t)
	h := startHost(t, life.hold+"echo $PPID; exec sleep 600")
	helper := number(t, h.line(t))
	// A stopped host cannot clean up after its helper.
	require.NoError(t, unix.Kill(h.pid, unix.SIGSTOP))
	require.Eventually(t, func() bool { return isStopped(h.pid) }, patience, time.Millisecond)
	require.NoError(t, unix.Kill(helper, unix.SIGKILL))
	life.awaitCut(t)
}

func TestCommandInheritsNoIgnoredOrBlockedSignals(t *testing.T) {
	wrapper := []string{"env", "--ignore-signal", "--block-signal"}
	if exec.Command(wrapper[0], append(wrapper[1:], "true")...).Run() != nil {
		wrapper = []string{"sh", "-c", `trap "" HUP INT QUIT PIPE TSTP TTOU USR1; exec "$0"`}
	}
	h := startHost(t, "exec grep -E 'Sig(Blk|Ign)' /proc/self/status", wrapper...)
	assert.Equal(t, "SigBlk:\t0000000000000000", h.line(t))
	assert.Equal(t, "SigIgn:\t0000000000000000", h.line(t))
}

func TestUsageIsTheCommandsOwn(t *testing.T) {
	ballast := strings.Repeat("x", 128<<20)
	r := newRunner(t)
	large := run(t, r, Spec{Args: []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=80M", "count=1"}})
	assert.InDelta(t, 84<<20, large.PeakMemory, 6<<20)
	assert.Positive(t, large.CPUTime)
	assert.Less(t, run(t, r, Spec{Args: []string{"true"}}).PeakMemory, int64(4<<20))

	// A small command is known only by sampling, which a busy machine can make the helper miss.
	var small outcome
	for try := 0; try < 100 && small.PeakMemory == 0; try++ {
		small = run(t, r, Spec{Args: []string{"sleep", "0.05"}})
	}
	assert.Positive(t, small.PeakMemory)
	assert.Less(t, small.PeakMemory, int64(4<<20))
	runtime.KeepAlive(ballast)
}

func TestHelperMemoryIsFlat(t *testing.T) {
	r := newRunner(t)
	helper := helperOf(t, r)
	before := footprint.HighWater(helper)
	spec := shell("head -c 200000000 /dev/zero")
	spec.Stdin, spec.Stdout = make([]byte, 32<<20), io.Discard
	require.Zero(t, await(t, start(r, spec).exits).Code)
	assert.Less(t, footprint.HighWater(helper), before+16<<20)
}

func TestAProcessWithNoGroupOfItsOwnIsNeverSignalled(t *testing.T) {
	for group, want := range map[int]bool{-1: false, 0: false, 1: false, 2: true} {
		assert.Equal(t, want, canBeSignalled(procfs.Stat{Group: group}), group)
	}
}
