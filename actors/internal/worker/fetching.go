package worker

import "github.com/muster/muster/messages"

// fetcher is an execution that must fetch its inputs before its command can start.
type fetcher interface {
	// Fetching counts bytes, and gives nil once the command has started.
	Fetching() *messages.Progress
}

// fetching gives nil unless the task is waiting for its inputs.
func (t *task) fetching() *messages.Progress {
	if execution, is := t.execution.(fetcher); is {
		return execution.Fetching()
	}
	return nil
}

// cacher is a [Machine] that keeps the files of staged jobs.
type cacher interface {
	// CachedFiles gives what a hello says of them. It must not block.
	CachedFiles() [][]byte
}

func (w *Actor) cachedFiles() [][]byte {
	if machine, is := w.Machine.(cacher); is {
		return machine.CachedFiles()
	}
	return nil
}
