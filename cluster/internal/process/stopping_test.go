//go:build unix

package process

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// stubborn is a script whose processes only KILL ends.
const stubborn = `trap "" TERM; sleep 600 & echo ready; wait`

func TestStopLetsTheCommandCleanUp(t *testing.T) {
	command, out := watch(t, newRunner(t), shell(`trap "echo cleaned | cat; exit 7" TERM; sh -c 'echo ready; exec sleep 600' & wait`))
	out.line(t)
	command.Stop()
	assert.Equal(t, 7, await(t, command.exits).Code)
	assert.Equal(t, "cleaned", out.line(t))
}

func TestStopWakesAStoppedCommand(t *testing.T) {
	command, out := watch(t, newRunner(t), shell(`trap "exit 7" TERM; sh -c 'kill -STOP $PPID; echo stopped'; sleep 600`))
	out.line(t)
	command.Stop()
	assert.Equal(t, 7, await(t, command.exits).Code)
}

func TestIgnoredStopIsFollowedByKill(t *testing.T) {
	life := newLifeline(t)
	spec := shell(life.hold + stubborn)
	spec.KillAfter = 20 * time.Millisecond
	command, out := watch(t, newRunner(t), spec)
	out.line(t)
	asked := time.Now()
	command.Stop()
	exit := await(t, command.exits)
	assert.GreaterOrEqual(t, time.Since(asked), spec.KillAfter)
	assert.Equal(t, 137, exit.Code)
	assert.Equal(t, "SIGKILL", exit.Signal)
	assert.False(t, exit.LeaseEnded)
	assert.True(t, life.cut())
}

func TestKillCutsTheGraceShort(t *testing.T) {
	command, out := watch(t, newRunner(t), shell(stubborn))
	out.line(t)
	command.Stop()
	command.Kill()
	assert.Equal(t, "SIGKILL", await(t, command.exits).Signal)
}

func TestLeftoversEndWithTheCommand(t *testing.T) {
	r, life := newRunner(t), newLifeline(t)
	got := run(t, r, shell(life.hold+"sleep 600 & echo done"))
	assert.Equal(t, "done\n", got.stdout)
	assert.Zero(t, got.Code)
	assert.True(t, life.cut())

	spec := shell(life.hold + `trap "" TERM; sleep 600 & exit 4`)
	spec.KillAfter = 10 * time.Millisecond
	assert.Equal(t, 4, run(t, r, spec).Code)
	assert.True(t, life.cut())
}

func TestBlockedWriterDoesNotPreventStopping(t *testing.T) {
	for name, end := range map[string]func(*Process){
		"stop":  (*Process).Stop,
		"kill":  (*Process).Kill,
		"lease": func(p *Process) { p.Renew(time.Now().Add(20 * time.Millisecond)) },
	} {
		t.Run(name, func(t *testing.T) {
			life, output := newLifeline(t), newGate()
			spec := shell(life.hold + `trap "" TERM; yes`)
			spec.Stdout, spec.KillAfter = output, 20*time.Millisecond
			command := start(newRunner(t), spec)
			<-output.entered
			end(command.Process)
			assert.Eventually(t, life.cut, patience, time.Millisecond)
			assert.Empty(t, command.exits, "done waits for the output")
			close(output.open)
			assert.Equal(t, name == "lease", await(t, command.exits).LeaseEnded)
		})
	}
}

// withLongerLeases repeats a try until it succeeds, as on a busy machine a short lease is over before anything starts.
func withLongerLeases(t *testing.T, what string, try func(lease time.Duration) bool) {
	for lease := 50 * time.Millisecond; !try(lease); lease *= 2 {
		require.Less(t, lease, patience/4, what)
	}
}

func TestLeaseEndsTheCommand(t *testing.T) {
	r := newRunner(t)
	spec := shell("exec sleep 600")
	helperOf(t, r)
	withLongerLeases(t, "the command starts, and is then terminated", func(lease time.Duration) bool {
		spec.Lease = time.Now().Add(lease)
		got := run(t, r, spec)
		require.True(t, got.LeaseEnded)
		return got.Signal == "SIGTERM"
	})

	spec.Args = []string{"echo", "started"}
	got := run(t, r, spec)
	assert.True(t, got.LeaseEnded)
	assert.Empty(t, got.stdout, "a command whose lease is over does not start")
}

func TestRenewalOutlastsTheFirstLease(t *testing.T) {
	r := newRunner(t)
	spec := shell("exec sleep 600")
	withLongerLeases(t, "the command runs until it is killed", func(lease time.Duration) bool {
		spec.Lease = time.Now().Add(lease)
		renewed := start(r, spec)
		renewed.Renew(time.Now().Add(never))
		spec.Lease = spec.Lease.Add(50 * time.Millisecond)
		require.True(t, run(t, r, spec).LeaseEnded)
		renewed.Kill()
		exit := await(t, renewed.exits)
		return !exit.LeaseEnded && exit.Signal == "SIGKILL"
	})
}

func TestSignalsFromTheCommandDoNotHurtItsHelper(t *testing.T) {
	r := newRunner(t)
	helper := helperOf(t, r)
	got := run(t, r, shell("kill -KILL 0"))
	assert.Equal(t, "SIGKILL", got.Signal)
	assert.NoError(t, got.Err)
	assert.Equal(t, helper, helperOf(t, r))
}

func TestHelperOutlivesPoliteSignals(t *testing.T) {
	r := newRunner(t)
	command, out := watch(t, r, shell("echo $PPID; exec sleep 600"))
	helper := out.pid(t)
	for _, sig := range []syscall.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGTSTP} {
		require.NoError(t, unix.Kill(helper, sig))
	}
	command.Stop()
	assert.Equal(t, "SIGTERM", await(t, command.exits).Signal)
	assert.Equal(t, helper, helperOf(t, r))
}

func TestKilledHelperIsReportedAndItsCommandEnded(t *testing.T) {
	r, life := newRunner(t), newLifeline(t)
	command, out := watch(t, r, shell(life.hold+"sleep 600 & echo $PPID; wait"))
	require.NoError(t, unix.Kill(out.pid(t), unix.SIGKILL))
	assert.ErrorContains(t, await(t, command.exits).Err, "helper process died (signal: killed)")
	life.awaitCut(t)
	assert.NoError(t, run(t, r, shell("true")).Err)
}

func TestHelperThatDiedIdleIsReplaced(t *testing.T) {
	r := newRunner(t)
	require.NoError(t, unix.Kill(helperOf(t, r), unix.SIGKILL))
	require.Eventually(t, func() bool {
		return r.launcher.idle[0].flushFails()
	}, patience, time.Millisecond)
	assert.Equal(t, "ok\n", run(t, r, shell("echo ok")).stdout)
}

// flushFails probes with orders, which a helper without a command drops.
func (h *helperLink) flushFails() bool {
	h.request = appendFrame(h.request, frameOrders, appendOrders(nil, orders{}))
	return h.flush() != nil
}

// host is the test binary, running one script in a process group of its own.
type host struct {
	transcript
	pid   int
	stdin io.Writer
}

func startHost(t *testing.T, script string, wrapper ...string) host {
	self, err := os.Executable()
	require.NoError(t, err)
	args := append(wrapper, self)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), hostVariable+"="+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, w := newTranscript(t)
	cmd.Stdout, cmd.Stderr = w, w
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	closeFiles(w)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return host{out, cmd.Process.Pid, stdin}
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	life := newLifeline(t)
	h := startHost(t, life.hold+stubborn)
	h.line(t)
	require.NoError(t, unix.Kill(-h.pid, unix.SIGKILL))
	// The helper shares the host's stderr, so this ends when the helper has.
	_, err := io.ReadAll(h.lines)
	require.NoError(t, err)
	assert.True(t, life.cut())
}

func TestLeaseEndsWhileTheHostIsFrozen(t *testing.T) {
	life := newLifeline(t)
	h := startHost(t, life.hold+stubborn)
	h.line(t)
	_, err := io.WriteString(h.stdin, "\n")
	require.NoError(t, err)
	require.Equal(t, "leased", h.line(t))
	require.NoError(t, unix.Kill(h.pid, unix.SIGSTOP))
	life.awaitCut(t)
}
