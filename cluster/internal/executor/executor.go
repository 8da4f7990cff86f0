package executor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/gopool"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/cluster/internal/machine"
	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/cluster/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const meterInterval = 2 * time.Second

// Log takes one attempt's output. Its methods are never called concurrently.
type Log interface {
	// Write may block, and does not keep the data.
	Write(stderr bool, data []byte) error
	// Close gives the size of the log.
	Close() int64
}

// Config says what an [Executor] can do. The zero value runs detectors only.
type Config struct {
	// InSlurm says that the worker runs in a Slurm allocation.
	InSlurm bool
	// Commands needs a program that has called [process.Main].
	Commands bool
	// Metered measures the machine's quality. Otherwise it is 1.
	Metered bool
	OpenLog func(*wire.Assignment) Log
	Library actors.Library
	// Cluster makes a request of the API on behalf of a running function.
	Cluster func(ctx context.Context, from *wire.Assignment, request proto.Message, receive func(proto.Message) error) error
	// Staging is for staged commands. Without its Cluster, they fail.
	Staging staging.Config
	// Slots is the most jobs that may run at once. A shortage on the machine can reduce that for a while.
	Slots int
	// Alone says that no other worker could take the jobs, as on a private node.
	Alone bool
	// Logger is told of shortages.
	Logger hclog.Logger
}

// Executor implements [actors.Executor].
type Executor struct {
	// warning is nil outside a Slurm allocation.
	warning    *warning
	config     Config
	runner     *process.Runner // nil unless it runs commands
	meter      *machine.Meter  // nil unless metered
	throttle   *throttle       // nil unless it runs commands
	watching   sync.WaitGroup
	goroutines gopool.Pool
	keeper     *jobio.Keeper
	stager     *staging.Stager // nil unless it runs staged commands
	patience   patience
	oomKills   oomKills
	programs   programs
	// preparing counts the commands whose files are being looked at, and tidied holds when each project was last tidied.
	preparing sync.WaitGroup
	tidied    sync.Map
	// life is the context of detectors, and of work on files.
	life context.Context
	end  context.CancelFunc
}

// New makes an executor whose commands have this process's environment, less tokens.
func New(config Config) (*Executor, error) {
	e := &Executor{config: config, keeper: jobio.New(filesys.Local), oomKills: oomKills{root: os.DirFS("/")}}
	e.programs.byNumber = map[uint64]*program{}
	e.life, e.end = context.WithCancel(context.Background())
	if config.Commands {
		var err error
		if e.runner, err = process.NewRunner(withoutTokens(os.Environ())); err != nil {
			return nil, err
		}
		if config.Staging.Cluster != nil {
			if e.stager, err = staging.New(config.Staging, e.keeper); err != nil {
				return nil, errors.Join(err, e.runner.Close())
			}
		}
		e.throttle = newThrottle(config, e.runner.Room())
		e.watching.Go(func() { e.throttle.watch(e.life, e.runner.Room) })
		e.watching.Go(func() { e.oomKills.watch(e.life) })
	}
	if config.Metered {
		e.meter = machine.NewMeter(meterInterval)
	}
	if config.InSlurm {
		e.warning = newWarning()
	}
	return e, nil
}

func withoutTokens(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		return strings.HasPrefix(entry, "MUSTER_TOKEN=") || credentials.HoldsToken(entry)
	})
}

// Close kills what still runs, and returns once each command has reported. Go code cannot be killed.
func (e *Executor) Close() error {
	e.warning.close()
	e.goroutines.Close()
	e.end()
	if e.meter != nil {
		e.meter.Close()
	}
	e.watching.Wait()
	e.preparing.Wait()
	e.closePrograms()
	if e.stager != nil {
		defer e.stager.Close()
	}
	if e.runner != nil {
		return e.runner.Close()
	}
	return nil
}

// Start implements [actors.Executor].
func (e *Executor) Start(assignment *wire.Assignment, lease time.Time, report func(proto.Message)) actors.Execution {
	switch routine := e.config.Library[assignment.GetFunction()]; {
	case routine.Run != nil:
		return e.startFunction(routine, assignment, report)
	case assignment.GetFunction() != "":
		return failAtOnce(report, false, "this worker has no function %q", assignment.GetFunction())
	case e.runner == nil:
		return failAtOnce(report, false, "this worker does not run commands")
	case assignment.GetStage() && e.stager == nil:
		return failAtOnce(report, false, "this worker does not run staged commands")
	case len(assignment.GetProgram()) > 0 && !process.CanConnect:
		return failAtOnce(report, false, "this worker does not run resident programs")
	case assignment.GetEnvError() != "":
		return failForEnvironment(assignment, report)
	}
	_, stdin, err := wire.UnpackValue(assignment.GetInput())
	if err != nil {
		return failAtOnce(report, true, "the command's input cannot be read: %v", err)
	}
	return e.startCommand(assignment, stdin, lease, report)
}

// Suspend stops the commands' processes and their clocks until resume is called. It does nothing unless the executor is
// alone, because a leader would go on to give their jobs to other workers.
func (e *Executor) Suspend() (resume func()) {
	if e.runner == nil || !e.config.Alone {
		return func() {}
	}
	e.runner.Suspend()
	return e.runner.Resume
}

// Slots is how many jobs can run at once for now. The Worker actor follows it.
func (e *Executor) Slots() int {
	if e.throttle == nil {
		return e.config.Slots
	}
	return e.throttle.slots()
}

// Stuck ends, with the reason as its cause, when the machine has kept failing to start even one command.
func (e *Executor) Stuck() context.Context {
	if e.throttle == nil {
		return context.Background()
	}
	return e.throttle.stuck
}

// ended is an attempt that has reported its result.
type ended struct{}

func (ended) Stop(messages.Outcome, string) {}
func (ended) Renew(time.Time)               {}
func (ended) Saved(uint64)                  {}
func (ended) Deliver(*wire.Mail)            {}

func failAtOnce(report func(proto.Message), permanent bool, format string, args ...any) ended {
	report(&wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: fmt.Sprintf(format, args...), Permanent: permanent})
	return ended{}
}

// Check implements [actors.Executor]. Nothing waits for its goroutine, because a dead file system can block that for
// ever.
func (e *Executor) Check(check *wire.Check, report func(*wire.Verdict)) {
	go func() {
		verdict := &wire.Verdict{Workflow: check.GetWorkflow()}
		if detect := e.config.Library[check.GetFunction()].Check; detect != nil {
			verdict = detect(e.life, check)
		} else if check.GetFunction() != "" {
			verdict.Error = fmt.Sprintf("there is no detector %q here", check.GetFunction())
		} else if _, err := os.Stat(check.GetFile()); err == nil {
			verdict.Cancel, verdict.Reason = true, fmt.Sprintf("the file %s appeared", check.GetFile())
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			verdict.Error = err.Error()
		}
		report(verdict)
	}()
}

// Quality implements [actors.Executor].
func (e *Executor) Quality() float64 {
	if e.meter == nil {
		return 1
	}
	return e.meter.Quality()
}
