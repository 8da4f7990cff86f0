package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// maxCommandBytes bounds a command's arguments and environment. It is above what any system accepts.
const maxCommandBytes = 16 << 20

var (
	errClosed   = errors.New("the worker is shutting down")
	errNoLimits = errors.New("this worker cannot limit the memory of a job, which needs Linux and its /proc")

	mainCalled atomic.Bool
)

// Main turns the process into a helper and exits if it was started as one; otherwise it returns at once. The host
// calls it first in main, or in TestMain.
func Main() {
	serveIfHelper()
	mainCalled.Store(true)
}

// Runner starts commands. It is safe for concurrent use.
type Runner struct {
	launcher *launcher
	running  sync.WaitGroup
	closing  sync.Once

	mu     sync.Mutex
	closed bool
	// live holds the commands that have not ended.
	live      map[*Process]struct{}
	limited   crowd
	suspended bool
}

// NewRunner returns a Runner whose commands have env as their base environment. It fails unless [Main] was called,
// because a library must not re-execute its host unasked.
func NewRunner(env []string) (*Runner, error) {
	if !mainCalled.Load() {
		return nil, errors.New("this program cannot run commands: its main function did not first call Muster's Main")
	}
	if err := checkEnv(env); err != nil {
		return nil, err
	}
	l, err := newLauncher(slices.Clone(env))
	if err != nil {
		return nil, err
	}
	return &Runner{launcher: l, live: map[*Process]struct{}{}}, nil
}

// Start runs a command, and never blocks. It calls done once, on another goroutine, after all output was written and
// every descendant is gone. After Close, that is at once and with an error.
func (r *Runner) Start(spec Spec, done func(Exit)) *Process {
	p := &Process{orders: orders{lease: spec.Lease}}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		go done(cannotRun(errClosed))
		return p
	}
	if spec.MemoryLimit > 0 {
		r.limited.join(p)
	}
	if r.suspended {
		p.suspend()
	}
	r.live[p] = struct{}{}
	r.running.Go(func() {
		exit := r.run(spec, p)
		r.forget(p)
		done(exit)
	})
	return p
}

func (r *Runner) forget(p *Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.live, p)
	r.limited.leave(p)
}

func (r *Runner) run(spec Spec, p *Process) Exit {
	if err := spec.check(); err != nil {
		return cannotRun(obstructed{err, NoObstacle})
	}
	if spec.MemoryLimit > 0 && !CanLimitMemory() {
		return cannotRun(obstructed{errNoLimits, BadMachine})
	}
	if !filepath.IsAbs(spec.Dir) {
		// Resolve the path here, because a helper stays in the directory that the host was in when it started the
		// helper.
		dir, err := filepath.Abs(spec.Dir)
		if err != nil {
			return cannotRun(obstructed{fmt.Errorf("the working directory is gone: %w", err), BadDirectory})
		}
		spec.Dir = dir
	}
	if exit, forbidden := p.currentOrders().forbid(); forbidden {
		return exit
	}
	return r.launcher.run(spec, p)
}

// Room measures how many commands the system's limits let run at once, and says which limit that is.
func (r *Runner) Room() Shortage { return r.launcher.measure() }

// Close kills what still runs and ends the helpers. It returns after every done has, so it waits for blocked writers
// and must not be called from done. It may be called again.
func (r *Runner) Close() error {
	r.closing.Do(func() {
		r.mu.Lock()
		r.closed = true
		r.mu.Unlock()
		r.launcher.close()
		r.running.Wait()
	})
	return nil
}

func (s Spec) check() error {
	if len(s.Args) == 0 || s.Args[0] == "" {
		return errors.New("the command is empty")
	}
	if i := slices.IndexFunc(s.Args, hasNUL); i >= 0 {
		return fmt.Errorf("argument %d contains a NUL byte, which no program can be given", i)
	}
	if hasNUL(s.Dir) {
		return &os.PathError{Op: "working directory", Path: s.Dir, Err: errors.New("contains a NUL byte")}
	}
	if size := stringBytes(s.Args) + stringBytes(s.Env); size > maxCommandBytes {
		return tooLong(s.Args[0], size)
	}
	return checkEnv(s.Env)
}

func checkEnv(env []string) error {
	if i := slices.IndexFunc(env, hasNUL); i >= 0 {
		return fmt.Errorf("environment variable %q contains a NUL byte", envName(env[i]))
	}
	return nil
}

func tooLong(program string, size int) error {
	return fmt.Errorf("%.200q: argument list too long (%d bytes with the environment)", program, size)
}

func hasNUL(s string) bool { return strings.IndexByte(s, 0) >= 0 }

func envName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// stringBytes counts the strings with their terminators, as the system does.
func stringBytes(list []string) int {
	size := len(list)
	for _, s := range list {
		size += len(s)
	}
	return size
}
