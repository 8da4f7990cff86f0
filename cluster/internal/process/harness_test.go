//go:build unix

package process

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

const (
	// patience bounds waits that end at once unless something is broken.
	patience = 30 * time.Second
	// never is a KillAfter that no test waits for.
	never = time.Hour
	// hostVariable makes the test binary a host that runs one script.
	hostVariable = "PROCESS_TEST_HOST"
)

func TestMain(m *testing.M) {
	Main()
	if script := os.Getenv(hostVariable); script != "" {
		actAsHost(script)
	}
	goleak.VerifyTestMain(m)
}

// actAsHost runs the script with the host's own output. Once a line arrives on stdin it gives it a short lease, and
// prints "leased" when the helper has been sent that.
func actAsHost(script string) {
	r, err := NewRunner(baseEnv())
	if err != nil {
		panic(err)
	}
	spec := shell(script)
	spec.Stdout, spec.Stderr, spec.KillAfter = os.Stdout, os.Stderr, 10*time.Millisecond
	p := r.Start(spec, func(exit Exit) {
		// On a busy machine the lease may end before that is printed.
		if !exit.LeaseEnded {
			os.Exit(exit.Code)
		}
	})
	if _, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
		p.Renew(time.Now().Add(300 * time.Millisecond))
		p.forwarder.Wait()
		_, _ = os.Stdout.WriteString("leased\n")
	}
	select {}
}

func baseEnv() []string { return []string{"PATH=" + os.Getenv("PATH"), "BASE=base", "SHARED=base"} }

func newRunner(t testing.TB) *Runner {
	r, err := NewRunner(baseEnv())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func shell(script string) Spec { return Spec{Args: []string{"sh", "-c", script}, KillAfter: never} }

func await(t testing.TB, exits <-chan Exit) Exit {
	t.Helper()
	select {
	case exit := <-exits:
		return exit
	case <-time.After(patience):
		require.FailNow(t, "the command did not end")
		return Exit{}
	}
}

type outcome struct {
	Exit
	stdout, stderr string
}

func run(t testing.TB, r *Runner, spec Spec) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	spec.Stdout, spec.Stderr = &stdout, &stderr
	exit := await(t, start(r, spec).exits)
	return outcome{exit, stdout.String(), stderr.String()}
}

type started struct {
	*Process
	exits chan Exit
}

func start(r *Runner, spec Spec) started {
	exits := make(chan Exit, 1)
	return started{r.Start(spec, func(exit Exit) { exits <- exit }), exits}
}

// transcript is output that a test reads line by line, to learn how far a command has got.
type transcript struct{ lines *bufio.Reader }

func newTranscript(t *testing.T) (transcript, *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { closeFiles(r, w) })
	require.NoError(t, r.SetReadDeadline(time.Now().Add(patience)))
	return transcript{bufio.NewReader(r)}, w
}

func (tr transcript) line(t *testing.T) string {
	t.Helper()
	line, err := tr.lines.ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line)
}

func (tr transcript) pid(t *testing.T) int {
	t.Helper()
	return number(t, tr.line(t))
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	require.NoError(t, err)
	return n
}

func watch(t *testing.T, r *Runner, spec Spec) (started, transcript) {
	tr, w := newTranscript(t)
	spec.Stdout = w
	return start(r, spec), tr
}

// lifeline is a FIFO that a script opens, so that every process it starts inherits it. Its end proves that all of them
// are gone, wherever they moved to.
type lifeline struct {
	hold   string // the shell line that opens it
	reader *os.File
}

func newLifeline(t *testing.T) lifeline {
	path := filepath.Join(t.TempDir(), "lifeline")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	t.Cleanup(func() { closeFiles(reader) })
	return lifeline{hold: "exec 9>'" + path + "'\n", reader: reader}
}

func (l lifeline) cut() bool {
	conn, err := l.reader.SyscallConn()
	if err == nil {
		_ = conn.Control(func(fd uintptr) { _, err = unix.Read(int(fd), make([]byte, 1)) })
	}
	return err == nil
}

func (l lifeline) awaitCut(t *testing.T) {
	t.Helper()
	require.Eventually(t, l.cut, patience, time.Millisecond, "a process is still alive")
}

// gate is a writer that blocks until it is opened.
type gate struct {
	entered chan struct{}
	open    chan struct{}
}

func newGate() gate { return gate{entered: make(chan struct{}, 1), open: make(chan struct{})} }

func (g gate) Write(data []byte) (int, error) {
	select {
	case g.entered <- struct{}{}:
	default:
	}
	<-g.open
	return io.Discard.Write(data)
}

func writeFile(t *testing.T, dir, name, text string, mode os.FileMode) {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), mode))
}
