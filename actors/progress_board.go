package actors

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// progressBoard holds what running functions have last said of themselves. The Slaves write it, and lists of jobs read it on
// their callers' goroutines. It is not stored: every build starts with none, and the workers' hellos fill it again.
type progressBoard struct {
	mu   sync.Mutex
	jobs map[progressKey]*messages.Progress
}

type progressKey struct {
	workflow int64
	step     string
	index    int64
}

func (b *progressBoard) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs = nil
}

// post notes the progress in a heartbeat, if there is any.
func (b *progressBoard) post(h *holding, said *messages.Progress) {
	if said == nil {
		return
	}
	h.hasProgress = true
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.jobs == nil {
		b.jobs = map[progressKey]*messages.Progress{}
	}
	b.jobs[progressKey{h.Workflow, h.Step.Name, h.Index}] = wire.BoundedProgress(said.Done, said.Total, said.Note)
}

// remove is for an attempt that has ended. It must be called before the job's next attempt can be placed.
func (b *progressBoard) remove(h *holding) {
	if !h.hasProgress {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.jobs, progressKey{h.Workflow, h.Step.Name, h.Index})
}

// Of gives a copy of a job's progress, or nil.
func (b *progressBoard) Of(workflow int64, step string, index int64) *messages.Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	if progress := b.jobs[progressKey{workflow, step, index}]; progress != nil {
		return proto.CloneOf(progress)
	}
	return nil
}
