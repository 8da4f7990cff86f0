package sshpool

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// answerPatience is how long a login or a step of the installation may show no progress.
	answerPatience = 45 * time.Second
	// exitPatience is how long ssh is given to end by itself, and then again after it has been told to.
	exitPatience = 2 * time.Second
	maxBanner    = 1 << 20
	keptStderr   = 4 << 10
	answerPrefix = "muster-answer "
)

// sshArguments turns off what scp does: the parts of the user's configuration that are meant for a login with a terminal. An
// existing master connection is used, but none is left behind. The remote command means the same to every login shell.
func sshArguments(host string, prompts bool) []string {
	arguments := []string{
		"-T", "-x", "-oClearAllForwardings=yes", "-oPermitLocalCommand=no", "-oRemoteCommand=none", "-oControlMaster=no",
		"-oServerAliveInterval=15",
	}
	if !prompts {
		arguments = append(arguments, "-oBatchMode=yes")
	}
	return append(arguments, "--", host, "exec sh")
}

// session is one run of ssh.
type session struct {
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr tail
	// life ends, with the reason, to stop ssh. patience ends it when the host does not answer.
	life     context.Context
	end      context.CancelCauseFunc
	patience *time.Timer
	exited   chan struct{}
	// exitErr is set before exited closes.
	exitErr error
}

// dial starts ssh, which is stopped if the context ends.
func dial(ctx context.Context, host string, prompts bool) (*session, error) {
	s := &session{exited: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(ctx)
	command := sshCommand(s.life, sshArguments(host, prompts))
	command.WaitDelay = exitPatience
	command.Stderr = &s.stderr
	started := make(chan error)
	go s.run(command, started)
	if err := <-started; err != nil {
		s.end(err)
		return nil, fmt.Errorf("cannot start ssh: %w", err)
	}
	s.patience = time.AfterFunc(answerPatience, func() { s.end(fmt.Errorf("it gave no answer for %v", answerPatience)) })
	return s, nil
}

func (s *session) run(command *exec.Cmd, started chan<- error) {
	// Linux sends the signal for a parent's death when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	stdin, stdout, err := startPiped(command)
	if err != nil {
		started <- err
		return
	}
	s.stdin = stdin
	s.stdout = bufio.NewReaderSize(stdout, 64<<10)
	// A master connection holds the other ends of the pipes, so the end of ssh does not always close them.
	context.AfterFunc(s.life, func() {
		_ = stdin.Close()
		_ = stdout.Close()
	})
	started <- nil
	s.exitErr = command.Wait()
	close(s.exited)
}

// greet waits for the login, and gives the host's platform. A person who is being asked for a password may take any time.
func (s *session) greet(prompts bool) (string, error) {
	if _, err := io.WriteString(s, installScript+`answer host "$(uname -sm)"`+"\n"); err != nil {
		return "", err
	}
	if prompts {
		s.patience.Stop()
	}
	_, uname, err := s.answer()
	return platformOf(uname), err
}

// startWorker replaces the shell by muster, and gives the host's cores.
func (s *session) startWorker() (int, error) {
	_, cores, err := s.call("start_worker")
	if err != nil {
		return 0, err
	}
	s.patience.Stop()
	return strconv.Atoi(cores)
}

// Write sends to the shell, and counts that as progress.
func (s *session) Write(data []byte) (int, error) {
	s.patience.Reset(answerPatience)
	return s.stdin.Write(data)
}

// answer passes over whatever the login prints by itself.
func (s *session) answer() (verdict, detail string, err error) {
	for skipped := 0; skipped < maxBanner; {
		line, err := s.stdout.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", "", err
		}
		if answer, is := strings.CutPrefix(string(line), answerPrefix); is {
			verdict, detail, _ = strings.Cut(strings.TrimSpace(answer), " ")
			return verdict, detail, nil
		}
		skipped += len(line)
	}
	return "", "", refusal{errors.New("its login prints without end, and starts no sh")}
}

// close returns once ssh has ended. Given the error that came up in using the session, it gives the best reason for it.
func (s *session) close(err error) error {
	s.patience.Stop()
	_ = s.stdin.Close()
	stopped := context.Cause(s.life)
	select {
	case <-s.exited:
	case <-time.After(exitPatience):
	}
	s.end(nil)
	<-s.exited
	_, isRefusal := errors.AsType[refusal](err)
	_, isWorkers := errors.AsType[workerFailure](err)
	if isRefusal || isWorkers || stopped != nil {
		return cmp.Or(stopped, err)
	}
	if reason := reasonIn(s.stderr.String()); reason != "" {
		return errors.New(reason)
	}
	if s.exitErr != nil {
		return fmt.Errorf("ssh ended with %w", s.exitErr)
	}
	return errors.New("the connection ended")
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-keptStderr):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}

func (t *tail) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = nil
}

// startPiped makes the pipes itself, because those of [exec.Cmd] close when it ends, with its last words still unread.
func startPiped(command *exec.Cmd) (stdin, stdout *os.File, err error) {
	itsStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = itsStdin.Close() }()
	stdout, itsStdout, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, stdin.Close())
	}
	defer func() { _ = itsStdout.Close() }()
	command.Stdin, command.Stdout = itsStdin, itsStdout
	if err := command.Start(); err != nil {
		return nil, nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	return stdin, stdout, nil
}
