package virtualtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/filecache"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/cluster/internal/link"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// stagedWorker is a real Worker actor on a real link, with a real cache of staged files. A process cannot run in virtual
// time, so its executor calls a function in the place of each command.
type stagedWorker struct {
	world   *World
	life    context.Context
	stager  *staging.Stager
	command command
	// delay comes between a job's last call and its result.
	delay time.Duration
	jobs  sync.WaitGroup
}

// command does the work of a process with these arguments, in the job's folder.
type command func(a *wire.Assignment, args []string, dir string) error

const stagedInstance = 7

// workStaged runs jobs whose file "out" has a fixed content.
func (w *World) workStaged(output string, delay time.Duration) {
	w.workCommands(func(_ *wire.Assignment, _ []string, dir string) error {
		return os.WriteFile(filepath.Join(dir, "out"), []byte(output), 0o600)
	}, delay)
}

// workCommands runs a stagedWorker on the host w, until stop is called or the test ends.
func (w *World) workCommands(command command, delay time.Duration) (stop func()) {
	token, err := credentials.ParseToken(w.Servers[0].Token("worker"))
	require.NoError(w.T, err)
	book, err := rpc.NewAddressBook(token.Addresses)
	require.NoError(w.T, err)
	life, end := context.WithCancel(w.On("w"))
	dialer, logger := rpc.TokenDialer(token).Over(w.Net.Host("w")), w.Logger("w")
	remote := client.NewRemote(dialer, book, 0, logger)
	forJob := func(ctx context.Context, from *wire.Assignment, request proto.Message, receive func(proto.Message) error) error {
		return remote.DoForJob(ctx, &wire.Caller{Workflow: from.Workflow, Attempt: from.Attempt, Instance: stagedInstance}, request, receive)
	}
	stager, err := staging.New(staging.Config{Instance: stagedInstance, Cluster: forJob, Cache: filecache.Config{Dir: w.T.TempDir()}}, jobio.New(filesys.Local))
	require.NoError(w.T, err)
	worker := &stagedWorker{world: w, life: life, stager: stager, command: command, delay: delay}
	runtime := actors.Runtime{System: actors.NewSystem(logger), Clock: bubbleClock{}, Logger: logger}
	line := link.NewDialer(runtime.System, link.Route{Dialer: dialer, AddressBook: book}, nil)
	actor := actors.SpawnWorker(runtime, actors.WorkerConfig{Link: line, Executor: worker, Info: &messages.WorkerInfo{
		Name: "w", Instance: stagedInstance, Slots: 2, Commands: true, Features: feature.OfWorker(),
		Capacity: &messages.Resources{MilliCpus: 2000, Memory: 1 << 30},
	}})
	stop = sync.OnceFunc(func() {
		actor.Leave()
		<-actor.Done()
		end()
		worker.jobs.Wait()
		stager.Close()
		line.Close()
		remote.Close()
		runtime.System.Shutdown()
	})
	w.T.Cleanup(stop)
	return stop
}

func (s *stagedWorker) Start(assignment *wire.Assignment, _ time.Time, report func(proto.Message)) actors.Execution {
	ctx, cancel := context.WithCancelCause(s.life)
	s.jobs.Go(func() {
		defer cancel(nil)
		job := s.stager.NewJob(assignment)
		result, err := s.run(ctx, job, assignment)
		if err != nil {
			result = staging.Failure(err)
		}
		assert.NoError(s.world.T, job.Close())
		select {
		case <-time.After(s.delay):
		case <-ctx.Done():
		}
		if order, stopped := errors.AsType[actors.Interruption](context.Cause(ctx)); stopped {
			staging.Overrule(result, order.Outcome, order.Reason)
		}
		result.Attempt = assignment.Attempt
		report(result)
	})
	return stagedExecution(cancel)
}

func (s *stagedWorker) run(ctx context.Context, job *staging.Job, assignment *wire.Assignment) (*wire.Result, error) {
	if err := job.Examine(ctx); err != nil {
		return nil, err
	}
	if verdict, err := job.Open(ctx); verdict != nil || err != nil {
		return verdict, err
	}
	how, err := job.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	assert.NoError(s.world.T, s.command(assignment, how.Args, how.Dir))
	result := &wire.Result{Outcome: messages.Outcome_OUTCOME_SUCCEEDED, ExitCode: new(int32(0))}
	job.Finish(ctx, result, "")
	return result, nil
}

func (*stagedWorker) Check(*wire.Check, func(*wire.Verdict)) {}
func (*stagedWorker) Quality() float64                       { return 1 }
func (*stagedWorker) FreePort() int                          { return 0 }

type stagedExecution context.CancelCauseFunc

func (e stagedExecution) Stop(outcome messages.Outcome, reason string) {
	e(actors.Interruption{Outcome: outcome, Reason: reason})
}

func (stagedExecution) Renew(time.Time)    {}
func (stagedExecution) Saved(uint64)       {}
func (stagedExecution) Deliver(*wire.Mail) {}

type bubbleClock struct{}

func (bubbleClock) Now() time.Time { return time.Now() }

func (bubbleClock) After(d time.Duration, fire func()) (stop func()) {
	timer := time.AfterFunc(d, fire)
	return func() { timer.Stop() }
}
