package process

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// afterExit starts a subshell that waits until the main process has been reaped.
const afterExit = `(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; `

func TestALeftoverFinishesAndItsOutputIsKept(t *testing.T) {
	spec := shell(afterExit + "echo late) & echo early; exit 3")
	spec.Linger = never
	got := run(t, newRunner(t), spec)
	assert.Equal(t, "early\nlate\n", got.stdout)
	assert.Equal(t, 3, got.Code)
	assert.Empty(t, got.Leftovers)
}

func TestALeftoverThatOutlastsTheLingerIsEndedAndNamedInFull(t *testing.T) {
	life, dir := newLifeline(t), t.TempDir()
	writeFile(t, dir, "a-daemon-with-a-long-name", "#!/bin/sh\necho up; exec >&-; sleep 600; true", 0o755)
	spec := shell(life.hold + "up=$(setsid ./a-daemon-with-a-long-name &)")
	spec.Dir = dir
	spec.Linger = 20 * time.Millisecond
	got := run(t, newRunner(t), spec)
	assert.Zero(t, got.Code)
	assert.Contains(t, got.Leftovers, "a-daemon-with-a-long-name")
	assert.GreaterOrEqual(t, got.Lingered, spec.Linger)
	assert.True(t, life.cut())
}

func TestStopsAndLeasesEndALinger(t *testing.T) {
	for name, end := range map[string]func(*Process){
		"stop": (*Process).Stop, "kill": (*Process).Kill, "lease": func(p *Process) { p.Renew(time.Now()) },
	} {
		life := newLifeline(t)
		spec := shell(life.hold + afterExit + "echo lingering; exec sleep 600) &")
		spec.Linger = never
		command, out := watch(t, newRunner(t), spec)
		out.line(t)
		end(command.Process)
		exit := await(t, command.exits)
		assert.Equal(t, name == "lease", exit.LeaseEnded, name)
		assert.NotEmpty(t, exit.Leftovers, name)
		assert.True(t, life.cut(), name)
	}
}

func TestATimeoutEndsALingerButIsNotChargedToTheCommand(t *testing.T) {
	r := newRunner(t)
	spec := shell("sleep 600 &")
	spec.Linger = never
	withLongerLeases(t, "the command exits in time", func(timeout time.Duration) bool {
		spec.Timeout = timeout
		got := run(t, r, spec)
		return !got.TimedOut && got.Code == 0 && len(got.Leftovers) > 0
	})
	spec.Args = []string{"yes"}
	assert.True(t, await(t, start(r, spec).exits).TimedOut)
}

func TestASuspendedCommandOutlastsItsTimeoutAndLease(t *testing.T) {
	withLongerLeases(t, "the command goes on", func(limit time.Duration) bool {
		r := newRunner(t)
		dir := t.TempDir()
		spec := shell("echo $$ > new; mv new pid; until [ -e go ]; do sleep 0.01; done")
		spec.Dir = dir
		spec.Timeout = limit
		spec.Lease = time.Now().Add(limit)
		command := start(r, spec)
		var pid []byte
		require.Eventually(t, func() bool {
			pid, _ = os.ReadFile(dir + "/pid")
			return len(pid) > 0 || len(command.exits) > 0
		}, patience, time.Millisecond)
		r.Suspend()
		if len(pid) == 0 {
			return false
		}
		require.Eventually(t, func() bool { return len(command.exits) > 0 || command.Suspended() > limit }, patience, time.Millisecond)
		stopped := isStopped(number(t, string(pid)))
		writeFile(t, dir, "go", "", 0o644)
		r.Resume()
		exit := await(t, command.exits)
		return stopped && exit.Code == 0 && !exit.TimedOut && !exit.LeaseEnded
	})
}

func TestOnlyAStoppedHostHoldsTheClockOfABackedUpCommand(t *testing.T) {
	h := startHost(t, "echo ready; exec sleep 600")
	h.line(t)
	watch := hostWatch{pid: h.pid}
	now := time.Now()
	watch.holdsUp(true, now)
	assert.False(t, watch.holdsUp(true, now.Add(time.Second)))
	require.NoError(t, unix.Kill(h.pid, unix.SIGSTOP))
	require.Eventually(t, func() bool { return isStopped(h.pid) }, patience, time.Millisecond)
	assert.True(t, watch.holdsUp(true, now.Add(2*time.Second)))
	assert.False(t, watch.holdsUp(false, now.Add(3*time.Second)))
}

func TestANicedHostsCommandsAreInANicedAutogroup(t *testing.T) {
	if _, err := os.Stat("/proc/self/autogroup"); err != nil {
		t.Skip("this kernel has no autogroups")
	}
	want := strconv.Itoa(min(min(ownNiceness()+7, mostNice)+autogroupNiceness(os.Getpid()), mostNice))
	h := startHost(t, "until grep -q 'nice "+want+"$' /proc/self/autogroup; do sleep 0.05; done; echo niced", "nice", "-n", "7")
	assert.Equal(t, "niced", h.line(t))
}
