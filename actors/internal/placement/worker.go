package placement

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
)

const wholeGPU = 1000

// Presence is a worker as its Slave knows it.
type Presence struct {
	Info *messages.WorkerInfo
	// Online is true until the worker's heartbeats time out. Linked is true only until its link closes.
	Online, Linked      bool
	Accepting, Draining bool
	// Exhausted says that it is not accepting because it cannot start even one job.
	Exhausted bool
	// Quality is the fraction of the machine that other programs leave free.
	Quality float64
	// Strays lists the resources still held by attempts that the leader has given up.
	Strays []*messages.Resources
	// WorksUntil is when it hands its jobs back. It is zero unless it is online and has a time limit.
	WorksUntil time.Time
	// OfflineAt is nil while it is online.
	OfflineAt *timestamppb.Timestamp
}

func (p *Presence) open() bool { return p.Online && p.Linked && p.Accepting && !p.Draining }

type worker struct {
	Presence
	name string
	// now points to the pool's time.
	now   *time.Time
	slots []*slot
	used  Usage
	// alone counts the attempts that have it to themselves, and suspects all those that may be killing their workers.
	alone, suspects int
	parentsOnWorker
	// freed counts the slots that have ended.
	freed  uint64
	health health
	// functions holds how each of its functions has done in its present process. It outlives the workflows.
	functions map[string]*functionRecord
	// idlePrograms holds the resident programs that it is thought to have with no job, the longest idle first.
	idlePrograms []idleProgram
	lastTick     time.Time
	// away is how long it has been offline or draining, up to about awayGrace.
	away time.Duration
	// held is the class for which its capacity is being held.
	held *class

	unconfirmed int
	// quietSince is when a tick first found assignments unconfirmed, with none confirmed since.
	quietSince time.Time
	silent     bool
	restUntil  time.Time
	resting    bool
	dirty      bool
	starved    bool
	gone       bool
}

// Usage is how much of a worker is taken. The zero value is nothing.
type Usage struct {
	cpus, memory int64
	jobs         int32
	gpus         map[string]int64
}

// Add takes the resources of so many jobs, or gives them back if that is negative.
func (u *Usage) Add(r *messages.Resources, jobs int64) {
	u.cpus += jobs * r.GetMilliCpus()
	u.memory += jobs * r.GetMemory()
	u.jobs += int32(jobs)
	for _, id := range r.GetGpuIds() {
		if u.gpus == nil {
			u.gpus = map[string]int64{}
		}
		u.gpus[id] += jobs * min(r.MilliGpus, wholeGPU)
	}
}

// Admits reports whether a worker has room for the resources, including on the particular GPUs that they name.
func (u *Usage) Admits(info *messages.WorkerInfo, r *messages.Resources) bool {
	return u.jobs < info.GetSlots() &&
		u.cpus+r.GetMilliCpus() <= info.Capacity.GetMilliCpus() && u.memory+r.GetMemory() <= info.Capacity.GetMemory() &&
		!slices.ContainsFunc(r.GetGpuIds(), func(id string) bool { return u.gpus[id]+min(r.MilliGpus, wholeGPU) > wholeGPU })
}

// Idle reports whether nothing is taken.
func (u *Usage) Idle() bool { return u.jobs == 0 }

// Free is what is left of a worker.
func (u *Usage) Free(info *messages.WorkerInfo) *messages.Resources {
	free := &messages.Resources{MilliCpus: info.GetCapacity().GetMilliCpus() - u.cpus, Memory: info.GetCapacity().GetMemory() - u.memory}
	for _, id := range info.GetCapacity().GetGpuIds() {
		free.MilliGpus += wholeGPU - u.gpus[id]
	}
	return free
}

// chooseGPUs picks the GPUs for a need. A fraction of a GPU goes on the fullest one that has room, so that unused GPUs
// stay free for jobs that need whole ones.
func (u *Usage) chooseGPUs(info *messages.WorkerInfo, milli int64) (ids []string, found bool) {
	if milli == 0 {
		return nil, true
	}
	for _, id := range info.Capacity.GetGpuIds() {
		switch used := u.gpus[id]; {
		case used+min(milli, wholeGPU) > wholeGPU, milli > wholeGPU && IsMIGInstance(id):
		case milli >= wholeGPU || ids == nil:
			ids = append(ids, id)
			if int64(len(ids))*wholeGPU == milli {
				return ids, true
			}
		case used > u.gpus[ids[0]]:
			ids[0] = id
		}
	}
	return ids, milli < wholeGPU && ids != nil
}

func (u *Usage) hasRoom(info *messages.WorkerInfo, need *messages.Resources) bool {
	if !u.Admits(info, need) {
		return false
	}
	_, found := u.chooseGPUs(info, need.MilliGpus)
	return found
}

// able reports whether the worker can run this kind of job at all.
func (w *worker) able(need *plan.Need) bool {
	if need.Function == "" {
		return w.Info.GetCommands()
	}
	return slices.Contains(w.Info.GetFunctions(), need.Function)
}

func (w *worker) labelled(need *plan.Need) bool {
	for _, label := range need.Where {
		if value, has := w.Info.GetLabels()[label.Key]; !has || value != label.Value {
			return false
		}
	}
	return true
}

// fit returns the index of the first candidate that the worker could run with taken already in use, or -1.
func (w *worker) fit(candidates []plan.Candidate, taken *Usage) int {
	for i := range candidates {
		if w.suits(&candidates[i].Need, taken) {
			return i
		}
	}
	return -1
}

func (w *worker) suits(need *plan.Need, taken *Usage) bool {
	return w.Info != nil && taken.hasRoom(w.Info, need.On(w.Info)) && w.able(need) && w.labelled(need) && w.hasFeatures(need) && !w.barredFrom(need) &&
		w.hasTimeFor(need.Time)
}

// couldRun reports whether one of the candidates would fit if the worker were empty.
func (w *worker) couldRun(candidates []plan.Candidate) bool { return w.fit(candidates, &Usage{}) >= 0 }

// roomFor gives the first candidate of the class that fits now, or -1.
func (w *worker) roomFor(c *class) int {
	if w.alone > 0 || c.alone && w.used.jobs > 0 || w.keepsApart(c) {
		return -1
	}
	return w.fit(c.candidates, &w.used)
}

func (w *worker) quality() float64 { return w.Quality * w.health.level() }

func (p *Pool) find(name string) (int, bool) {
	return slices.BinarySearchFunc(p.roster, name, func(w *worker, name string) int { return cmp.Compare(w.name, name) })
}

func (p *Pool) worker(name string) *worker {
	w := p.workers[name]
	if w == nil {
		w = &worker{name: name, now: &p.now}
		at, _ := p.find(name)
		p.workers[name], p.roster = w, slices.Insert(p.roster, at, w)
	}
	return w
}

// SetWorker adds a worker, or notes how it has changed.
func (p *Pool) SetWorker(presence Presence) { p.setPresence(p.worker(presence.Info.Name), presence) }

// setPresence also accepts a presence with no Info, because a worker that is known only from adopted attempts has none.
func (p *Pool) setPresence(w *worker, presence Presence) {
	for _, stray := range w.Strays {
		w.used.Add(stray, -1)
	}
	for _, stray := range presence.Strays {
		w.used.Add(stray, 1)
	}
	if w.open() {
		p.open--
		if !presence.open() {
			// What was sent ahead to it must be recalled without delay.
			p.ahead.nextReview = time.Time{}
		}
	}
	if w.Info.GetInstance() != presence.Info.GetInstance() {
		w.functions = nil
		w.idlePrograms = nil
	}
	if w.open() != presence.open() || w.Info != presence.Info {
		p.doubtGangs()
	}
	if w.present() != presence.present() || w.Info != presence.Info {
		p.routing.version++
	}
	if presence.present() {
		w.away = 0
	}
	if !presence.WorksUntil.IsZero() {
		p.heedTime()
	}
	w.Presence = presence
	w.gone = false
	if w.open() {
		p.open++
	}
	p.dropLateHold(w)
	if w.held != nil && (!w.open() || !w.couldRun(w.held.candidates)) {
		p.endHold(w.held)
	}
	p.markDirty(w)
}

// RemoveWorker forgets a worker, once what is booked on it has been released.
func (p *Pool) RemoveWorker(name string) {
	if w := p.workers[name]; w != nil {
		p.setPresence(w, Presence{Info: w.Info})
		w.gone = true
		p.holdings.Forget(name)
		p.routing.version++
		p.dropIfGone(w)
	}
}

func (p *Pool) dropIfGone(w *worker) {
	if w.gone && len(w.slots) == 0 && w.parents == 0 {
		at, _ := p.find(w.name)
		p.roster = slices.Delete(p.roster, at, at+1)
		delete(p.workers, w.name)
	}
}

// Workers describes at most limit workers, by name, starting at from.
func (p *Pool) Workers(from string, limit int) (statuses []*messages.WorkerStatus) {
	at, _ := p.find(from)
	for _, w := range p.roster[at:] {
		if len(statuses) == limit {
			break
		}
		if w.gone || w.Info == nil {
			continue
		}
		state := messages.WorkerState_WORKER_STATE_IDLE
		if !w.Online {
			state = messages.WorkerState_WORKER_STATE_OFFLINE
		} else if w.used.jobs > 0 {
			state = messages.WorkerState_WORKER_STATE_CALCULATING
		}
		used := &messages.Resources{MilliCpus: w.used.cpus, Memory: w.used.memory}
		for _, id := range w.Info.Capacity.GetGpuIds() {
			if milli := w.used.gpus[id]; milli > 0 {
				used.MilliGpus, used.GpuIds = used.MilliGpus+milli, append(used.GpuIds, id)
			}
		}
		status := &messages.WorkerStatus{
			Info: w.Info, State: state, Accepting: w.open(), Draining: w.Draining, Quality: w.quality(), Used: used, Running: w.used.jobs,
			BelowMinQuality: w.Online && w.quality() < p.settings.MinQuality, Exhausted: w.Online && w.Exhausted, Parked: int32(w.parents),
			OfflineAt: w.OfflineAt,
		}
		if !w.WorksUntil.IsZero() {
			status.TimeLeft = durationpb.New(w.timeLeft())
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func (p *Pool) markDirty(w *worker) {
	if !w.dirty {
		w.dirty, p.dirty = true, append(p.dirty, w)
	}
}
