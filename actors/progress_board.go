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
	// fetches holds, by workflow, the staged jobs that are waiting for their inputs.
	fetches map[int64]map[progressKey]*messages.Progress
	parked  map[progressKey]bool
	// usage holds what running commands have used so far, by attempt.
	usage map[uint64]usage
}

type progressKey struct {
	workflow int64
	step     string
	index    int64
}

type usage struct{ peakMemory, cpuNanos int64 }

func (b *progressBoard) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs = nil
	b.fetches = nil
	b.parked = nil
	b.usage = nil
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
	b.postFetching(h, nil)
	if h.parking.isParked() {
		b.postParked(h, false)
	}
	if !h.hasProgress && !h.hasUsage {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.jobs, progressKey{h.Workflow, h.Step.Name, h.Index})
	delete(b.usage, h.ID)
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

// postUsage notes what a heartbeat says that a command has used, if anything.
func (b *progressBoard) postUsage(h *holding, said *wire.Held) {
	if said.PeakMemory <= 0 && said.CpuNanos <= 0 {
		return
	}
	h.hasUsage = true
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.usage == nil {
		b.usage = map[uint64]usage{}
	}
	b.usage[h.ID] = usage{peakMemory: max(0, said.PeakMemory), cpuNanos: max(0, said.CpuNanos)}
}

// UsageOf gives what a running attempt has used so far, or zeros.
func (b *progressBoard) UsageOf(attempt uint64) (peakMemory, cpuNanos int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	used := b.usage[attempt]
	return used.peakMemory, used.cpuNanos
}

func (b *progressBoard) postParked(h *holding, parked bool) {
	key := progressKey{h.Workflow, h.Step.Name, h.Index}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !parked {
		delete(b.parked, key)
		return
	}
	if b.parked == nil {
		b.parked = map[progressKey]bool{}
	}
	b.parked[key] = true
}

// IsParked reports whether a job has given up its room to wait.
func (b *progressBoard) IsParked(workflow int64, step string, index int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.parked[progressKey{workflow, step, index}]
}

// postFetching notes what a heartbeat says of a job's inputs. Nil means that the job does not wait for them.
func (b *progressBoard) postFetching(h *holding, said *messages.Progress) {
	if said == nil && !h.isFetching {
		return
	}
	h.isFetching = said != nil
	key := progressKey{h.Workflow, h.Step.Name, h.Index}
	b.mu.Lock()
	defer b.mu.Unlock()
	if said == nil {
		delete(b.fetches[h.Workflow], key)
		if len(b.fetches[h.Workflow]) == 0 {
			delete(b.fetches, h.Workflow)
		}
		return
	}
	if b.fetches == nil {
		b.fetches = map[int64]map[progressKey]*messages.Progress{}
	}
	if b.fetches[h.Workflow] == nil {
		b.fetches[h.Workflow] = map[progressKey]*messages.Progress{}
	}
	b.fetches[h.Workflow][key] = wire.BoundedProgress(said.Done, said.Total, said.Note)
}

// FetchingOf gives a copy of how far a job's inputs have come, or nil if it does not wait for them.
func (b *progressBoard) FetchingOf(workflow int64, step string, index int64) *messages.Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	if progress := b.fetches[workflow][progressKey{workflow, step, index}]; progress != nil {
		return proto.CloneOf(progress)
	}
	return nil
}

// Fetches sums up the jobs of a workflow that wait for their inputs, by step.
func (b *progressBoard) Fetches(workflow int64) map[string]*messages.Fetches {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.fetches[workflow]) == 0 {
		return nil
	}
	steps := map[string]*messages.Fetches{}
	for key, progress := range b.fetches[workflow] {
		if steps[key.step] == nil {
			steps[key.step] = &messages.Fetches{}
		}
		sum := steps[key.step]
		sum.Jobs++
		sum.DoneBytes += progress.Done
		sum.TotalBytes += progress.Total
		if progress.Note != "" {
			sum.WaitingForRoom++
		}
	}
	return steps
}
