package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster/muster/cluster/internal/executor"
)

// Shutdown closes the node once the jobs that run on its own worker have finished and their results are committed. The
// worker starts no more jobs, and the node meanwhile answers calls, so what is submitted waits for another worker or for
// the next start.
//
// If ctx ends first, it goes on as [Node.Close] does, and returns the context's error once the node is closed.
func (n *Node) Shutdown(ctx context.Context) error {
	if n.worker == nil {
		return n.Close()
	}
	n.finishing.Store(true)
	ended := n.waits.ended.Load()
	err := n.worker.finish(ctx)
	if err == nil {
		n.waits.settle(ctx, ended)
	}
	return errors.Join(err, n.Close())
}

// waitCounts counts the program's own waits for workflows on a node.
type waitCounts struct{ begun, ended atomic.Int64 }

// settle gives those who wait for the last results the time to read them, since closing the node fails their calls. Others
// wait for jobs that will not run now, so it returns once waits have stopped ending. It is told how many had ended before.
func (w *waitCounts) settle(ctx context.Context, before int64) {
	const (
		quiet = 100 * time.Millisecond
		most  = 10 * quiet
	)
	if w.begun.Load() == before {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	for {
		ended := w.ended.Load()
		if (executor.Host{}).Sleep(ctx, quiet) != nil || w.ended.Load() == ended {
			return
		}
	}
}

// Shutdown closes the worker once its running jobs have finished and their results are committed. It starts no more.
//
// If ctx ends first, it goes on as [Worker.Close] does, and returns the context's error once the worker is closed.
func (w *Worker) Shutdown(ctx context.Context) error {
	return errors.Join(w.worker.finish(ctx), w.Close())
}

// finish returns once the worker has run out of jobs and ended, or with the context's error.
func (w *worker) finish(ctx context.Context) error {
	select {
	case <-w.actor.Done():
		return nil
	default:
	}
	w.actor.Finish()
	select {
	case <-w.actor.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
