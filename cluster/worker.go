package cluster

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/executor"
	"github.com/muster/muster/cluster/internal/filecache"
	"github.com/muster/muster/cluster/internal/link"
	"github.com/muster/muster/cluster/internal/machine"
	"github.com/muster/muster/cluster/internal/network"
	"github.com/muster/muster/cluster/internal/platform"
	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/cluster/internal/shipping"
	"github.com/muster/muster/cluster/internal/staging"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Main lets the program run commands. Call it first in main, or in TestMain.
//
// Muster runs each command under a helper, which ends all that the command started even if the program is killed. A
// helper is the program's own executable, started again: there Main takes over and never returns. Otherwise it returns
// at once.
func Main() { process.Main() }

// Work runs a worker until the context ends; it then stops its jobs, hands them back at no charge to them, and returns
// nil. It keeps trying while no leader can be reached, and fails only if the configuration or the worker is refused,
// or if the machine is too short of descriptors, processes or memory ever to start a command.
//
// It also returns at the worker's idle timeout or time limit. That is an error only if no leader was ever reached.
//
// For a worker that lets its jobs finish, see [StartWorker].
func Work(ctx context.Context, config WorkerConfig) error {
	w, err := StartWorker(ctx, config)
	if err != nil {
		// A token or an address that is refused is an error even if the context has ended.
		if ctx.Err() != nil && messages.CodeOf(err) == messages.Refusal_CODE_UNSPECIFIED {
			return nil
		}
		return err
	}
	select {
	case <-w.Done():
	case <-ctx.Done():
	}
	if err := w.Close(); err != nil {
		return err
	}
	return w.Err()
}

// Worker is a running worker. It is safe for concurrent use.
type Worker struct {
	worker *worker
	done   chan struct{}
	// These are set before done closes.
	err, closeErr error
}

// StartWorker starts a worker, which runs as [Work] does until it is closed or shut down. The context bounds only the
// starting. It does not wait for a leader, so a refusal from one comes through [Worker.Done] and [Worker.Err].
func StartWorker(ctx context.Context, config WorkerConfig) (*Worker, error) {
	dialer, book, err := wayIn(ctx, config.Token, credentials.Worker, config.Servers)
	if err != nil {
		return nil, err
	}
	if config.Dial != nil {
		dialer = dialer.Over(network.Outbound(config.Dial))
	}
	rt, release := newRuntime(nil, config.Logger)
	config, end := config.withinAllocation(ctx, rt.Logger)
	inner, err := newWorker(ctx, rt, config, nil)
	if err != nil {
		release()
		return nil, err
	}
	inner.end = end
	// It dials only when a function or a staged job first uses it.
	remote := client.NewRemote(dialer.ForContent(), book, 0, rt.Logger)
	inner.start(link.Route{Dialer: dialer, AddressBook: book}, remote)
	w := &Worker{worker: inner, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		defer release()
		defer remote.Close()
		w.run()
	}()
	return w, nil
}

// run cleans up after the worker once it has left, or cannot go on.
func (w *Worker) run() {
	stuck := w.worker.executor.Stuck()
	select {
	case <-w.worker.actor.Done():
	case <-stuck.Done():
	}
	w.closeErr = w.worker.close()
	w.err = cmp.Or(w.worker.actor.Err(), context.Cause(stuck))
}

// Close stops the worker's jobs, hands them back at no charge to them, and returns once nothing of the worker runs. It
// may be called again. To let the jobs finish, call [Worker.Shutdown].
func (w *Worker) Close() error {
	w.worker.actor.Leave()
	<-w.done
	return w.closeErr
}

// Joined closes once a leader has first accepted the worker.
func (w *Worker) Joined() <-chan struct{} { return w.worker.actor.Ready() }

// Done closes once the worker has shut down, by Close, by Shutdown or by itself.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Err says why the worker ended by itself: it was refused, its machine cannot start even one command, or its time ran out
// before it ever reached a leader. It is nil while the worker runs, and after Close.
func (w *Worker) Err() error {
	select {
	case <-w.done:
		return w.err
	default:
		return nil
	}
}

// worker is a Worker actor and what it runs on.
type worker struct {
	rt          actors.Runtime
	info        *messages.WorkerInfo
	executor    *executor.Executor
	spool       *shipping.Spool // nil if output goes straight to a store
	idleTimeout time.Duration
	// end is zero unless it has a time limit.
	end time.Time
	// These are nil until it starts.
	link    *link.Dialer
	actor   *actors.Worker
	cluster jobsCluster
}

// jobsCluster is how a worker's functions and staged jobs reach their cluster: through the worker's own node, or over the network.
type jobsCluster interface {
	DoForJob(ctx context.Context, caller *wire.Caller, request proto.Message, receive func(proto.Message) error) error
}

func (w *worker) doForJob(ctx context.Context, from *wire.Assignment, request proto.Message, receive func(proto.Message) error) error {
	return w.cluster.DoForJob(ctx, &wire.Caller{Workflow: from.Workflow, Attempt: from.Attempt, Instance: w.info.Instance}, request, receive)
}

// newWorker does every part of setting up a worker that can fail, so that start cannot. Output goes over the link
// unless direct is given. That is so on a private node, which does not measure the machine's quality either.
func newWorker(ctx context.Context, rt actors.Runtime, config WorkerConfig, direct func(*wire.Assignment) executor.Log) (*worker, error) {
	if config.Logger != nil {
		rt.Logger = config.Logger
	}
	library, err := libraryOf(config.Funcs, config.Middleware)
	if err != nil {
		return nil, err
	}
	info, err := config.describe(ctx, rt.Logger)
	if err != nil {
		return nil, err
	}
	info.Functions, info.Detectors = library.Names()
	w := &worker{rt: rt, info: info, idleTimeout: config.IdleTimeout}
	_, inSlurm := machine.FindAllocation(os.Getenv)
	abilities := executor.Config{
		Commands: config.Commands, Metered: direct == nil && !platform.Of(ctx).Unloaded, OpenLog: direct, Library: library, Cluster: w.doForJob,
		Slots: int(info.Slots), Alone: direct != nil, InSlurm: inSlurm, Logger: rt.Logger,
		Staging: staging.Config{Instance: info.Instance, Cluster: w.doForJob, Cache: filecache.Config{
			Dir: config.CacheDir, Size: config.CacheSize, MaxFetches: config.MaxFetches, Private: direct != nil && config.CacheDir == "",
		}},
	}
	if direct == nil {
		if w.spool, err = shipping.NewSpool(config.Spool, rt.Logger); err != nil {
			return nil, err
		}
		abilities.OpenLog = func(a *wire.Assignment) executor.Log { return w.spool.Open(a) }
	}
	if w.executor, err = executor.New(abilities); err != nil {
		return nil, errors.Join(err, w.close())
	}
	info.Slots = int32(w.executor.Slots())
	return w, nil
}

func (w *worker) start(route link.Route, cluster jobsCluster) {
	w.cluster = cluster
	w.link = link.NewDialer(w.rt.System, route, w.spool)
	config := actors.WorkerConfig{Info: w.info, Link: w.link, Executor: w.executor, IdleTimeout: w.idleTimeout}
	if !w.end.IsZero() {
		config.TimeLimit = max(1, time.Until(w.end))
	}
	w.actor = actors.SpawnWorker(w.rt, config)
}

// close hands the jobs back, and returns once nothing of them or of the worker is left.
func (w *worker) close() (err error) {
	if w.actor != nil {
		w.actor.Leave()
		<-w.actor.Done()
		// Once the link is closed the spool no longer makes any job wait, so the executor can close.
		w.link.Close()
	}
	if w.executor != nil {
		err = w.executor.Close()
	}
	if w.spool != nil {
		err = errors.Join(err, w.spool.Close())
	}
	return err
}
