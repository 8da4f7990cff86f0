package slurm

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

const (
	// unknown stands for an amount that the flags do not give, until a worker has shown it.
	unknown = -1
	// forever is the time of a worker that has no limit.
	forever = time.Duration(math.MaxInt64)
	// whole is one core or one GPU. Both are counted in thousandths.
	whole = 1000
)

// room is what one worker has, or has left.
type room struct {
	cpus, memory, gpus, slots int64
	// allCPUs is what it has when it is idle.
	allCPUs int64
	labels  map[string]string
	time    time.Duration
}

// shape is what an allocation brings: a worker on each of its nodes.
type shape struct {
	room
	nodes int
	// learnt says that the amounts come from workers, and not from the flags.
	learnt bool
}

// learn takes in what a worker of the pool offers. Where nodes differ it keeps the most of each amount, so that a job is
// not given up for the sake of a small node.
func (s *shape) learn(info *messages.WorkerInfo) {
	if !s.learnt {
		s.room = room{labels: s.labels, time: s.time}
		s.learnt = true
	}
	s.cpus = max(s.cpus, info.GetCapacity().GetMilliCpus())
	s.allCPUs = s.cpus
	s.memory = max(s.memory, info.GetCapacity().GetMemory())
	s.gpus = max(s.gpus, info.GetCapacity().GetMilliGpus())
	s.slots = max(s.slots, int64(info.GetSlots()))
}

// roomOf gives what is left of a worker.
func roomOf(worker *messages.WorkerStatus) room {
	has, used := worker.Info.GetCapacity(), worker.Used
	left := room{
		cpus: has.GetMilliCpus() - used.GetMilliCpus(), memory: has.GetMemory() - used.GetMemory(),
		gpus: has.GetMilliGpus() - used.GetMilliGpus(), slots: int64(worker.Info.GetSlots() - worker.Running),
		allCPUs: has.GetMilliCpus(), labels: worker.Info.GetLabels(), time: forever,
	}
	if worker.TimeLeft != nil {
		left.time = worker.TimeLeft.AsDuration()
	}
	return left
}

// cpusFor follows placement: a job that did not ask for cores takes one, or all of a worker that has less.
func (r *room) cpusFor(needs *messages.Needs) int64 {
	if needs.Cpus != nil {
		return thousandths(*needs.Cpus)
	}
	if r.allCPUs > 0 {
		return min(whole, r.allCPUs)
	}
	return whole
}

func thousandths(amount float64) int64 { return int64(math.Round(amount * whole)) }

// lacks says why not even one such job fits, or gives "" if one does or may.
func (r *room) lacks(needs *messages.Needs, estimate time.Duration) string {
	for _, key := range slices.Sorted(maps.Keys(needs.Where)) {
		if value, has := r.labels[key]; !has || value != needs.Where[key] {
			return fmt.Sprintf("its workers lack the label %s=%s", key, needs.Where[key])
		}
	}
	switch {
	case estimate >= r.time:
		return "its workers run jobs for only " + units.FormatDuration(r.time)
	case r.cpus != unknown && r.cpusFor(needs) > r.cpus:
		return "it has " + amount(r.cpus, "cpu") + " on a node"
	case r.memory != unknown && needs.GetMemory() > r.memory:
		return "it has " + units.FormatSize(r.memory) + " of memory on a node"
	case r.gpus != unknown && thousandths(needs.GetGpus()) > r.gpus:
		return "it has " + amount(r.gpus, "gpu") + " on a node"
	}
	return ""
}

// isUnsure reports whether it takes a worker to find out how many such jobs fit.
func (r *room) isUnsure(needs *messages.Needs) bool {
	return r.cpus == unknown || r.memory == unknown && needs.GetMemory() > 0 || r.gpus == unknown && needs.GetGpus() > 0
}

// take puts up to this many jobs into the room, and says how many fitted.
func (r *room) take(needs *messages.Needs, estimate time.Duration, jobs int64) int64 {
	if jobs == 0 || r.slots <= 0 || estimate >= r.time {
		return 0
	}
	for key, wanted := range needs.Where {
		if value, has := r.labels[key]; !has || value != wanted {
			return 0
		}
	}
	cpus, memory, gpus := r.cpusFor(needs), needs.GetMemory(), thousandths(needs.GetGpus())
	jobs = min(jobs, r.slots)
	if cpus > 0 {
		jobs = min(jobs, r.cpus/cpus)
	}
	if memory > 0 {
		jobs = min(jobs, r.memory/memory)
	}
	if gpus >= whole {
		jobs = min(jobs, r.gpus/gpus)
	} else if gpus > 0 {
		// A fraction does not span two GPUs.
		jobs = min(jobs, r.gpus/whole*(whole/gpus)+r.gpus%whole/gpus)
	}
	jobs = max(0, jobs)
	r.slots -= jobs
	r.cpus -= jobs * cpus
	r.memory -= jobs * memory
	r.gpus -= jobs * gpus
	return jobs
}

func amount(thousandths int64, noun string) string {
	if thousandths != whole {
		noun += "s"
	}
	return fmt.Sprintf("%g %s", float64(thousandths)/whole, noun)
}

// describe names a kind of job for people. Kinds that it does not tell apart are said once, together.
func describe(demand *messages.Demand) string {
	choices := make([]string, len(demand.Needs))
	for i, needs := range demand.Needs {
		choices[i] = describeNeeds(needs)
	}
	text := strings.Join(choices, " or ")
	if demand.Estimate != nil {
		text += ", for " + units.FormatDuration(demand.Estimate.AsDuration())
	}
	if demand.Gang {
		text += fmt.Sprintf(", in a gang of %d", demand.Jobs)
	}
	return text
}

func describeNeeds(needs *messages.Needs) string {
	parts := []string{amount(new(room).cpusFor(needs), "cpu")}
	if needs.GetMemory() > 0 {
		parts = append(parts, units.FormatSize(needs.GetMemory())+" of memory")
	}
	if needs.GetGpus() > 0 {
		parts = append(parts, amount(thousandths(needs.GetGpus()), "gpu"))
	}
	for _, key := range slices.Sorted(maps.Keys(needs.Where)) {
		parts = append(parts, key+"="+needs.Where[key])
	}
	return strings.Join(parts, " and ")
}
