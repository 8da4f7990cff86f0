package placement

import (
	"slices"

	"github.com/muster/muster/messages"
)

// Lack is by how much a worker is short of the memory and the GPUs that one job needs. What the job does not need is left out.
type Lack struct {
	need   *messages.Resources
	memory int64
	// gpus has an entry for each GPU of the need.
	gpus []int64
}

// Lack gives what a worker with this usage lacks for one more job.
func (u *Usage) Lack(info *messages.WorkerInfo, need *messages.Resources) Lack {
	lack := Lack{need: need, memory: u.memory + need.GetMemory() - info.GetCapacity().GetMemory()}
	for _, id := range need.GetGpuIds() {
		lack.gpus = append(lack.gpus, u.gpus[id]+min(need.MilliGpus, wholeGPU)-wholeGPU)
	}
	return lack
}

// Add takes the resources of so many more processes, or gives them back if that is negative.
func (l *Lack) Add(r *messages.Resources, count int64) {
	l.memory += count * r.GetMemory()
	for i, id := range l.need.GetGpuIds() {
		if slices.Contains(r.GetGpuIds(), id) {
			l.gpus[i] += count * min(r.MilliGpus, wholeGPU)
		}
	}
}

// Any reports whether anything is lacking.
func (l *Lack) Any() bool {
	return l.lacksMemory() || slices.ContainsFunc(l.gpus, func(lacking int64) bool { return lacking > 0 })
}

func (l *Lack) lacksMemory() bool { return l.memory > 0 && l.need.GetMemory() > 0 }

// EasedBy reports whether less would be lacking if these resources were given back.
func (l *Lack) EasedBy(r *messages.Resources) bool {
	return l.lacksMemory() && r.GetMemory() > 0 || l.GPUEasedBy(r)
}

// GPUEasedBy is [Lack.EasedBy] for the GPUs alone.
func (l *Lack) GPUEasedBy(r *messages.Resources) bool {
	for i, id := range l.need.GetGpuIds() {
		if l.gpus[i] > 0 && slices.Contains(r.GetGpuIds(), id) {
			return true
		}
	}
	return false
}
