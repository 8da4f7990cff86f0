//go:build unix

package process

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestRunnerNeedsMain(t *testing.T) {
	mainCalled.Store(false)
	defer mainCalled.Store(true)
	_, err := NewRunner(nil)
	assert.ErrorContains(t, err, "Main")
}

func TestOutputAndStatusAreReported(t *testing.T) {
	r := newRunner(t)
	got := run(t, r, shell("printf out; printf err >&2; exit 3"))
	assert.Equal(t, "out", got.stdout)
	assert.Equal(t, "err", got.stderr)
	assert.Equal(t, 3, got.Code)
	assert.Empty(t, got.Signal)
	assert.NoError(t, got.Err)

	got = run(t, r, shell("kill -USR1 $$"))
	assert.Equal(t, 128+int(unix.SIGUSR1), got.Code)
	assert.Equal(t, "SIGUSR1", got.Signal)
}

func TestArgumentsArriveUnchanged(t *testing.T) {
	args := []string{"", "a b", "\xff\xfe", "line\nbreak", "$(x) '\"", strings.Repeat("x", 100_000)}
	got := run(t, newRunner(t), Spec{Args: append([]string{"printf", "%s|"}, args...)})
	assert.Equal(t, strings.Join(args, "|")+"|", got.stdout)
}

func TestEnvironmentIsTheBaseWithOverridesAndNothingElse(t *testing.T) {
	r := newRunner(t)
	env := func(more ...string) []string {
		got := run(t, r, Spec{Args: []string{"env"}, Dir: "/", Env: more})
		return strings.Split(strings.TrimSpace(got.stdout), "\n")
	}
	assert.ElementsMatch(t, []string{"PATH=" + os.Getenv("PATH"), "PWD=/", "BASE=base", "SHARED=own", "NEW=2"},
		env("SHARED=own", "NEW=1", "NEW=2"))
	assert.ElementsMatch(t, append(baseEnv(), "PWD=/"), env(), "nothing stays from the last command")
}

func TestInputAndOutputAreBytes(t *testing.T) {
	r := newRunner(t)
	input := make([]byte, 3<<20+1)
	_, _ = rand.Read(input)
	assert.True(t, run(t, r, Spec{Args: []string{"cat"}, Stdin: input}).stdout == string(input))
	assert.Zero(t, run(t, r, Spec{Args: []string{"true"}, Stdin: input}).Code, "input may go unread")
	assert.Error(t, run(t, r, Spec{Args: []string{"/missing"}, Stdin: input}).Err)
	assert.Empty(t, run(t, r, Spec{Args: []string{"cat"}}).stdout, "none stays for the next command")
}

func TestFailedWriterDoesNotHoldUpTheCommand(t *testing.T) {
	reader, broken := io.Pipe()
	require.NoError(t, reader.Close())
	spec := shell("head -c 1000000 /dev/zero; head -c 1000000 /dev/zero >&2")
	spec.Stdout = broken
	assert.Zero(t, await(t, start(newRunner(t), spec).exits).Code)
}

func TestProgramIsFoundAsExecvpWould(t *testing.T) {
	r, dir := newRunner(t), t.TempDir()
	writeFile(t, dir, "folder/tool/x", "", 0o644)
	writeFile(t, dir, "plain/tool", "#!/bin/sh\necho wrong", 0o644)
	writeFile(t, dir, "bin/tool", "#!/bin/sh\necho tool", 0o755)
	writeFile(t, dir, "bare", `echo bare "$1"`, 0o755)

	assert.Equal(t, "tool\n", run(t, r, Spec{Args: []string{"tool"}, Dir: dir, Env: []string{"PATH=/missing:folder:plain:bin"}}).stdout)
	assert.Equal(t, "tool\n", run(t, r, Spec{Args: []string{"bin/tool"}, Dir: dir}).stdout)
	assert.Equal(t, "bare a b\n", run(t, r, Spec{Args: []string{"./bare", "a b"}, Dir: dir}).stdout)
	t.Chdir(dir)
	assert.Equal(t, "tool\n", run(t, r, Spec{Args: []string{"./tool"}, Dir: "bin"}).stdout, "Dir follows the host")
}

func TestFailureToStartNamesTheCause(t *testing.T) {
	r, dir := newRunner(t), t.TempDir()
	writeFile(t, dir, "plain", "echo", 0o644)
	writeFile(t, dir, "orphan", "#!/no/such/python -u\n", 0o755)
	writeFile(t, dir, "dos", "#!/bin/sh\r\necho\r\n", 0o755)
	writeFile(t, dir, "alien", "\x7fELF\x00\x00\x00", 0o755)
	for _, test := range []struct {
		spec Spec
		code int
		want string
	}{
		{Spec{Args: []string{"no-such-program"}}, 127, `"no-such-program": program not found in PATH`},
		{Spec{Args: []string{"gzip a"}}, 127, "--shell"},
		{Spec{Args: []string{"gzip logs/a"}}, 127, "--shell"},
		{Spec{Args: []string{"orphan"}}, 127, `write "./orphan"`},
		{Spec{Args: []string{"./missing"}}, 127, "no such file"},
		{Spec{Args: []string{"./plain"}}, 126, "not executable"},
		{Spec{Args: []string{"plain"}, Env: []string{"PATH=" + dir}}, 126, "not executable"},
		{Spec{Args: []string{dir}}, 126, "is a directory"},
		{Spec{Args: []string{"./orphan"}}, 126, `bad interpreter "/no/such/python"`},
		{Spec{Args: []string{"./dos"}}, 126, "Windows line endings"},
		{Spec{Args: []string{"./alien"}}, 126, "not a program for this machine"},
		{Spec{Args: []string{"true"}, Dir: dir + "/gone"}, 126, `/gone" does not exist`},
		{Spec{Args: []string{"true"}, Dir: dir + "/plain"}, 126, "not a directory"},
		{Spec{Args: []string{"true", strings.Repeat("x", 7<<20)}}, 126, "argument list too long"},
		{Spec{Args: []string{"true", strings.Repeat("x", maxCommandBytes)}}, 126, "argument list too long"},
		{Spec{Args: []string{"true", "a\x00b"}}, 126, "argument 1 contains a NUL"},
		{Spec{Args: []string{"true"}, Env: []string{"A=\x00"}}, 126, `"A" contains a NUL`},
		{Spec{}, 126, "empty"},
	} {
		if test.spec.Dir == "" {
			test.spec.Dir = dir
		}
		got := run(t, r, test.spec)
		assert.ErrorContains(t, got.Err, test.want)
		assert.Equal(t, test.code, got.Code, test.want)
	}
}

func helperOf(t *testing.T, r *Runner) int { return number(t, run(t, r, shell("echo $PPID")).stdout) }

func TestHelperIsReusedAndSurplusOnesEnd(t *testing.T) {
	r := newRunner(t)
	assert.Equal(t, helperOf(t, r), helperOf(t, r))

	var commands []started
	var helpers []int
	for range 3 {
		command, out := watch(t, r, shell("echo $PPID; exec sleep 600"))
		commands, helpers = append(commands, command), append(helpers, out.pid(t))
	}
	for _, command := range commands {
		command.Kill()
		await(t, command.exits)
	}
	r.launcher.trim(time.Now().Add(-time.Hour))
	assert.NoError(t, unix.Kill(helpers[0], 0), "it has not been idle for long")
	r.launcher.trim(time.Now().Add(time.Hour))
	assert.Equal(t, unix.ESRCH, unix.Kill(helpers[0], 0))
	assert.Equal(t, unix.ESRCH, unix.Kill(helpers[1], 0))
	assert.Equal(t, helpers[2], helperOf(t, r))
}

func TestLateOrdersNeverReachAnotherCommand(t *testing.T) {
	r := newRunner(t)
	var slots sync.WaitGroup
	for range 4 {
		slots.Go(func() {
			for i := range 25 {
				victim := start(r, Spec{Args: []string{"true"}})
				victim.Stop()
				<-victim.exits
				var out bytes.Buffer
				next := start(r, Spec{Args: []string{"echo", strconv.Itoa(i)}, Stdout: &out})
				victim.Kill()
				assert.Zero(t, (<-next.exits).Code)
				assert.Equal(t, strconv.Itoa(i)+"\n", out.String())
			}
		})
	}
	slots.Wait()
}

func TestCloseKillsCommandsAndEndsHelpers(t *testing.T) {
	r, life := newRunner(t), newLifeline(t)
	command, out := watch(t, r, shell(life.hold+`trap "" TERM; sleep 600 & echo $PPID; wait`))
	busy, idle := out.pid(t), helperOf(t, r)
	starting := start(r, shell("sleep 600"))

	require.NoError(t, r.Close())
	require.Len(t, command.exits, 1)
	require.Len(t, starting.exits, 1)
	assert.Equal(t, "SIGKILL", (<-command.exits).Signal)
	assert.True(t, life.cut())
	assert.Equal(t, unix.ESRCH, unix.Kill(busy, 0))
	assert.Equal(t, unix.ESRCH, unix.Kill(idle, 0))
	assert.ErrorIs(t, run(t, r, shell("true")).Err, errClosed)
}

// BenchmarkTrue runs commands two at a time with their output captured, for comparison with xargs -P2.
func BenchmarkTrue(b *testing.B) {
	r := newRunner(b)
	spec := Spec{Args: []string{"/bin/true"}, Dir: "/", Stdout: io.Discard, Stderr: io.Discard}
	slots := make(chan struct{}, 2)
	for b.Loop() {
		slots <- struct{}{}
		r.Start(spec, func(Exit) { <-slots })
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commands/s")
}
