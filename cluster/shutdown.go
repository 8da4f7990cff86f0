package cluster

import (
	"context"
	"errors"
)

// Shutdown closes the node once the jobs that run on its own worker have finished and their results are committed. The
// worker starts no more jobs, and the node meanwhile answers calls, so what is submitted waits for another worker or for
// the next start.
//
// If ctx ends first, it goes on as [Node.Close] does, and returns the context's error once the node is closed.
func (n *Node) Shutdown(ctx context.Context) error {
	var err error
	if n.worker != nil {
		err = n.worker.finish(ctx)
	}
	return errors.Join(err, n.Close())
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
