package report

import (
	"context"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/messages"
)

// DrainEffect says what a drain or undrain that has succeeded means for its worker, in words that follow the worker's name.
func DrainEffect(ctx context.Context, client messages.Client, done *messages.DrainRequest) string {
	worker := findWorker(ctx, client, done.Worker)
	switch {
	case !done.Undo && worker.GetState() == messages.WorkerState_WORKER_STATE_OFFLINE:
		return "is offline, and will take no jobs when it is back"
	case !done.Undo:
		return "takes no new jobs"
	case worker == nil:
		return "is no longer drained"
	case Obstacle(worker) != "":
		return "is no longer drained, but takes no jobs while it is " + Obstacle(worker)
	}
	return "takes jobs again"
}

// findWorker gives nil if the workers cannot be listed, since the change is stored whether or not it can be described.
func findWorker(ctx context.Context, client messages.Client, name string) *messages.WorkerStatus {
	for worker, err := range pages.Workers(ctx, client) {
		if err == nil && worker.Info.GetName() == name {
			return worker
		}
	}
	return nil
}

// Obstacle says why a worker is given no jobs, in words that follow "it is". It is empty for one that takes them.
func Obstacle(w *messages.WorkerStatus) string {
	switch {
	case w.State == messages.WorkerState_WORKER_STATE_OFFLINE:
		return "offline"
	case w.Draining:
		return "drained"
	case w.Exhausted:
		return "unable to start a job"
	case !w.Accepting:
		return "shutting down or not answering"
	case w.BelowMinQuality:
		return "below the minimum quality"
	}
	return ""
}
