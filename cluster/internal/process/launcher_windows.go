package process

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// CanConnect is false, because a process inherits no numbered descriptors here.
const CanConnect = false

func serveIfHelper() {}

// launcher runs each command in a job object, which the system ends when the host dies. Windows has no TERM, so
// stopping kills at once; and with no helper, a frozen host does not enforce leases.
type launcher struct {
	env     []string
	closing chan struct{}
	running atomic.Int32
}

func newLauncher(env []string) (*launcher, error) {
	return &launcher{env: env, closing: make(chan struct{})}, nil
}

func (l *launcher) close() { close(l.closing) }

// measure finds no limit, as Windows sets none that is known beforehand.
func (l *launcher) measure() Shortage { return Shortage{Room: math.MaxInt32} }

func (l *launcher) run(spec Spec, p *Process) Exit {
	l.running.Add(1)
	exit := l.runInJobObject(spec, p)
	others := int(l.running.Add(-1))
	switch errno, _ := errors.AsType[windows.Errno](exit.Err); errno {
	case windows.ERROR_NOT_ENOUGH_MEMORY, windows.ERROR_OUTOFMEMORY, windows.ERROR_COMMITMENT_LIMIT, windows.ERROR_NO_SYSTEM_RESOURCES:
		exit.Err = &Shortage{
			Resource: Memory, Room: roomAfterRefusal(others),
			Detail: "the system has none for another process; free some, or enlarge the paging file",
		}
	}
	return exit
}

func (l *launcher) runInJobObject(spec Spec, p *Process) Exit {
	if info, err := os.Stat(spec.Dir); err != nil || !info.IsDir() {
		return cannotRun(obstructed{fmt.Errorf("working directory %q does not exist", spec.Dir), BadDirectory})
	}
	env := slices.Concat(l.env, spec.Env)
	path, found := locate(spec.Args[0], spec.Dir, env)
	if !found {
		return Exit{Code: codeNotFound, Err: fmt.Errorf("%q: program not found", spec.Args[0]), Obstacle: BadProgram}
	}
	var writing sync.Mutex
	cmd := &exec.Cmd{
		Path: path, Args: spec.Args, Dir: spec.Dir,
		Env:    append([]string{}, env...), // A nil Env would mean the host's environment.
		Stdout: &turnWriter{turn: &writing, w: spec.Stdout},
		Stderr: &turnWriter{turn: &writing, w: spec.Stderr},
		// Ctrl-C at the console is for the host.
		SysProcAttr: &windows.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP},
	}
	if len(spec.Stdin) > 0 {
		cmd.Stdin = bytes.NewReader(spec.Stdin)
	}

	job, err := newJobObject()
	if err != nil {
		return cannotRun(fmt.Errorf("cannot make a job object: %w", err))
	}
	defer func() { _ = windows.CloseHandle(job) }()
	if err := cmd.Start(); err != nil {
		return cannotRun(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Process.WithHandle(func(handle uintptr) {
			_ = windows.AssignProcessToJobObject(job, windows.Handle(handle)) // fails if it has exited already
			_, _ = windows.WaitForSingleObject(windows.Handle(handle), windows.INFINITE)
		})
	}()

	var timeout <-chan time.Time
	if spec.Timeout > 0 {
		timeout = time.After(spec.Timeout)
	}
	exit := l.supervise(p, exited, timeout)
	if exit.Signal == "" {
		exit = l.linger(job, spec.Linger, p, timeout)
	}
	_ = cmd.Process.Kill()
	<-exited
	_ = windows.TerminateJobObject(job, uint32(exitKilled.Code))
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return cannotRun(obstructed{err, NoObstacle})
	}
	if exit.Signal == "" {
		exit.Code = cmd.ProcessState.ExitCode()
	}
	exit.CPUTime = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return exit
}

// supervise returns the zero Exit when the command ends by itself, and otherwise the reason to end it.
func (l *launcher) supervise(p *Process, exited <-chan struct{}, timeout <-chan time.Time) Exit {
	changed := make(chan struct{}, 1)
	p.attach(func(orders) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	defer p.detach()
	for {
		o := p.currentOrders()
		if exit, forbidden := o.forbid(); forbidden {
			return exit
		}
		var leaseEnd <-chan time.Time
		if !o.lease.IsZero() {
			leaseEnd = time.After(time.Until(o.lease))
		}
		select {
		case <-exited:
			return Exit{}
		case <-l.closing:
			return exitKilled
		case <-timeout:
			// After the host wakes from a freeze both channels may be ready. The exit takes precedence.
			select {
			case <-exited:
				return Exit{}
			default:
				exit := exitKilled
				exit.TimedOut = true
				return exit
			}
		case <-changed:
		case <-leaseEnd:
		}
	}
}

func newJobObject() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		_ = windows.CloseHandle(job)
		return 0, err
	}
	return job, nil
}

// locate searches the command's own PATH, where exec.LookPath alone would search the host's.
func locate(name, dir string, env []string) (string, bool) {
	folders := []string{""}
	if !strings.ContainsAny(name, `:\/`) {
		folders = nil
		for _, entry := range env {
			if key, value, _ := strings.Cut(entry, "="); strings.EqualFold(key, "PATH") {
				folders = filepath.SplitList(value)
			}
		}
	}
	for _, folder := range folders {
		candidate := filepath.Join(folder, name)
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(dir, candidate)
		}
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return "", false
}

// turnWriter takes turns with the command's other stream, and discards once its writer has failed.
type turnWriter struct {
	turn *sync.Mutex
	w    io.Writer
}

func (t *turnWriter) Write(data []byte) (int, error) {
	t.turn.Lock()
	defer t.turn.Unlock()
	if t.w != nil {
		if _, err := t.w.Write(data); err != nil {
			t.w = nil
		}
	}
	return len(data), nil
}
