package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/executor"
	"github.com/muster/muster/cluster/internal/server"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Node is a running node. It is safe for concurrent use.
type Node struct {
	rt            actors.Runtime
	releaseSystem func()
	temporary     string // the directory, if it is to be removed
	server        *server.Server
	worker        *worker // nil if it has none
	detectors     *executor.Executor
	subscriptions *actors.Subscriptions
	// subscribing keeps a subscription from adding to background while shutDown waits for it.
	subscribing sync.RWMutex
	// finishing says that Shutdown has been called.
	finishing atomic.Bool
	waits     waitCounts

	// life ends, with ErrClosed or with what went wrong, when the node begins to shut down.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
	done       chan struct{}
	closeErr   error // set before done closes
}

// Open starts a node. The context bounds only the opening.
//
// It returns once the node is a voter and serves, and its worker can be given jobs. The exception is a restarted server
// that is one of several: it returns without waiting for the others, and its calls wait for a quorum.
func Open(ctx context.Context, config Config) (*Node, error) {
	serverConfig, err := config.server()
	if err != nil {
		return nil, err
	}
	n := &Node{done: make(chan struct{})}
	n.life, n.end = context.WithCancelCause(context.Background())
	n.rt, n.releaseSystem = newRuntime(config.System, config.Logger)
	n.subscriptions = actors.NewSubscriptions(actors.WithHost(n.life, executor.Host{Background: &n.background}), n.rt, n)
	if err = n.assemble(ctx, config, serverConfig); err == nil {
		err = n.start(ctx, config.Settings)
	}
	if err != nil {
		n.end(err)
		if closeErr := n.shutDown(); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
		return nil, err
	}
	go n.run()
	return n, nil
}

func (n *Node) assemble(ctx context.Context, config Config, serverConfig server.Config) (err error) {
	config.Worker.Funcs = slices.Concat(config.Funcs, config.Worker.Funcs)
	config.Worker.Middleware = slices.Concat(config.Middleware, config.Worker.Middleware)
	library, err := libraryOf(config.Worker.Funcs, config.Worker.Middleware)
	if err != nil {
		return err
	}
	if watcher := config.watcher(); watcher != nil {
		config.NoWorker, config.Worker = false, *watcher
	}
	if !config.NoWorker {
		var direct func(*wire.Assignment) executor.Log
		if config.Listen == "" {
			direct = func(a *wire.Assignment) executor.Log { return n.server.OpenLog(a) }
		}
		if n.worker, err = newWorker(ctx, n.rt, config.Worker, direct); err != nil {
			return err
		}
	}
	if config.Dir == "" {
		if n.temporary, err = os.MkdirTemp("", "muster-"); err != nil {
			return fmt.Errorf("cannot make a temporary directory: %w", err)
		}
		serverConfig.Dir = n.temporary
	}
	serverConfig.Runtime = n.rt
	if n.detectors, err = executor.New(executor.Config{Library: library}); err != nil {
		return err
	}
	serverConfig.Leader.Executor = n.detectors
	_, serverConfig.Leader.Detectors = library.Names()
	n.server, err = server.Open(ctx, serverConfig)
	return err
}

// start applies the settings, starts the worker and joins the cluster. It joins last, because a server that failed just
// after becoming a voter could leave its cluster with no quorum.
func (n *Node) start(ctx context.Context, settings *messages.Settings) error {
	restarted := n.server.Restarted()
	switch {
	case proto.Size(settings) == 0:
	case restarted:
		settings = proto.CloneOf(settings)
		n.background.Go(func() { n.configureEventually(settings) })
	default:
		if err := n.server.Configure(ctx, settings); err != nil {
			return err
		}
	}
	if n.worker != nil {
		route, err := n.server.Route()
		if err != nil {
			return err
		}
		n.worker.start(route, n.server)
		if !restarted {
			select {
			case <-n.worker.actor.Ready():
			case <-n.worker.actor.Done():
				return n.worker.actor.Err()
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return n.server.Join(ctx)
}

func (n *Node) configureEventually(settings *messages.Settings) {
	err := n.server.Configure(n.life, settings)
	for client.Transient(err) && n.life.Err() == nil {
		err = n.server.Configure(n.life, settings)
	}
	if err != nil {
		n.end(err)
	}
}

// run shuts the node down when it is closed, or cannot go on.
func (n *Node) run() {
	var workerDone, workerStuck <-chan struct{}
	if n.worker != nil {
		workerDone = n.worker.actor.Done()
		// Only a private node ends when its worker is stuck. A server has other uses, and other workers.
		if n.Addr() == "" {
			workerStuck = n.worker.executor.Stuck().Done()
		}
	}
	select {
	case <-n.life.Done():
	case <-workerDone:
		if n.finishing.Load() && n.worker.actor.Err() == nil {
			// Shutdown closes the node when it has seen to the last results.
			<-n.life.Done()
		}
		n.end(n.worker.actor.Err())
	case err := <-n.server.Lost():
		n.end(err)
	case err := <-n.server.Misplaced():
		n.end(err)
	case <-workerStuck:
		n.end(context.Cause(n.worker.executor.Stuck()))
	case <-n.server.Removed():
		n.end(errors.New("this server was removed from its cluster; to come back, join with an empty directory"))
	}
	n.closeErr = n.shutDown()
	close(n.done)
}

func (n *Node) shutDown() (err error) {
	n.subscribing.Lock()
	n.background.Wait()
	n.subscribing.Unlock()
	if n.worker != nil {
		err = n.worker.close()
	}
	if n.server != nil {
		err = errors.Join(err, n.server.Close())
	}
	if n.detectors != nil {
		err = errors.Join(err, n.detectors.Close())
	}
	n.releaseSystem()
	if n.temporary != "" {
		err = errors.Join(err, os.RemoveAll(n.temporary))
	}
	return err
}

// Do implements [Client]. A node that does not lead passes the request on to the leader, and waits out an election.
func (n *Node) Do(ctx context.Context, request proto.Message, receive func(response proto.Message) error) error {
	if _, waits := request.(*messages.WatchRequest); waits {
		n.waits.begun.Add(1)
		defer n.waits.ended.Add(1)
	}
	return n.server.Do(ctx, request, receive)
}

// Close stops the jobs of the node's own worker and hands them back at no charge to them, which takes as long as they
// take to stop. It then has another server take over, fails the calls in progress with [ErrClosed], and returns once
// nothing of the node runs. It may be called again. To let the jobs finish, call [Node.Shutdown].
func (n *Node) Close() error {
	n.end(ErrClosed)
	<-n.done
	return n.closeErr
}

// Suspend stops the processes of a private node's commands, with their timeouts, until resume is called. It is for a
// program that is about to stop itself, as at Ctrl-Z. It does nothing on a server, on Windows, or to functions.
func (n *Node) Suspend() (resume func()) {
	if n.worker == nil {
		return func() {}
	}
	return n.worker.executor.Suspend()
}

// Done closes once the node has shut down, by Close or by itself.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err says why the node ended by itself: it was removed from its cluster, its directory was deleted, its worker or
// settings were refused, or it is private and its machine cannot start even one command. It is nil while the node runs,
// and after Close.
func (n *Node) Err() error {
	if cause := context.Cause(n.life); !errors.Is(cause, ErrClosed) {
		return cause
	}
	return nil
}

// Addr is the address at which others reach the node. It is empty for a private one.
func (n *Node) Addr() string { return n.server.Address() }

// MetricsAddr is where the node serves its metrics, or empty if it does not.
func (n *Node) MetricsAddr() string { return n.server.MetricsAddress() }

// ListenerToken is the token of the workers that come through [Config.WorkerListener]. It is good until the node closes.
func (n *Node) ListenerToken() string { return n.server.DoorToken() }

// ActorSystem is the system in which the node's actors run.
func (n *Node) ActorSystem() *actor.ActorSystem { return n.rt.System }
