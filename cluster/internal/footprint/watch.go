// Package footprint measures the memory and the CPU time of a command's processes, without privileges or control groups.
//
// Memory is what the kernel cannot drop: anonymous pages, and shared memory that is mapped. The pages of files do not count.
// A [Watch] decides when to look at a [Tree], and how closely. It has no clock and does no I/O of its own.
//
// Memory is watched by counters first. A proportional size is the only one that counts a shared page once, and the kernel
// visits every page for it. Resident sizes and page faults are cheap and bound it from both sides, so it is taken only when
// they leave room for a new peak. The rest between two of them grows while they show nothing new. Not every kernel lists a
// process's children, and reading all of /proc for each job would cost the square of their number, so a helper lists only the
// processes whose ids were given out since its last look, and only if one of its processes has run.
package footprint

import "time"

// Usage is what a command has used so far.
type Usage struct {
	// PeakMemory is the most bytes that its processes were seen to hold at once.
	PeakMemory int64
	CPUTime    time.Duration
}

// Reading is the kernel's counters for the living processes of a tree, which are cheap to read. Sizes are in bytes.
type Reading struct {
	// Resident adds up the processes' memory, so it counts a shared page once for each. Largest is that of one process.
	// What the tree really holds lies between the two.
	Resident, Largest int64
	// Faulted is one page for each fault so far, and never falls. It bounds how much of what was shared has been copied.
	Faulted int64
	// HighWater is the largest peak of one process, and Files is the most pages of files that one has now. The kernel's
	// peak includes such pages.
	HighWater, Files int64
	// CPUTime includes the children that these processes have waited for.
	CPUTime time.Duration
}

// Tree is the processes of one command.
type Tree interface {
	Read() Reading
	// Proportional returns the memory of the processes last read, with each page counted once. The kernel visits every
	// page for that.
	Proportional() int64
	// Spent reads a clock of the caller's own CPU time.
	Spent() time.Duration
}

const (
	// slack is the error in bytes that is accepted in any figure, and precision is the part of a large one.
	slack     = 2 << 20
	precision = 50
	// growth is the part by which memory must rise for the tree to count as growing.
	growth = 10
	// manyFiles is the size of mapped files from which they may explain a high-water mark all by themselves.
	manyFiles = 32 << 20
)

// Watch follows one command.
type Watch struct {
	tree  Tree
	limit int64
	pace  pace

	// peak is the most that the tree was seen to hold.
	peak             int64
	highWater, files int64
	cpuTime          time.Duration
	last             Reading

	// possible is the most that the tree can hold, going by the last proportional size and the counters since then.
	possible int64
	// measuredUpTo is the largest resident size at which the proportional one was taken.
	measuredUpTo int64
}

// NewWatch returns a watch of a command that has just started. A limit of zero is none.
func NewWatch(tree Tree, limit int64) Watch {
	return Watch{tree: tree, limit: limit, pace: newPace()}
}

// Due is the command's age at which Look should next be called.
func (w *Watch) Due() time.Duration { return w.pace.due }

// Look reads the tree, and reports whether it holds more than the limit. reaped is the CPU time of the processes that the
// caller has waited for. crowd is about how many commands with a limit are being watched, which share one budget.
func (w *Watch) Look(age, reaped time.Duration, crowd int) (overLimit bool) {
	before := w.tree.Spent()
	reading := w.tree.Read()
	cost := w.tree.Spent() - before

	w.cpuTime = max(w.cpuTime, reaped+reading.CPUTime)
	w.highWater = max(w.highWater, reading.HighWater)
	w.files = max(w.files, reading.Files)
	risen := max(0, reading.Resident-w.last.Resident)
	w.possible = min(reading.Resident, w.possible+risen+reading.Faulted-w.last.Faulted)
	w.last = reading

	held := w.held(age)
	seen := sight{age: age, cost: cost, risen: risen, growing: held > w.peak+max(slack, w.peak/growth), crowd: crowd}
	w.peak = max(w.peak, held)
	if w.limit > 0 {
		seen.limited = true
		seen.headroom = max(0, w.limit-w.possible)
	}
	w.pace.plan(seen)
	return w.limit > 0 && held > w.limit
}

// held returns a size that the tree is known to hold now. It takes the proportional size only where the counters leave
// room for a new peak, or for the limit having been passed.
func (w *Watch) held(age time.Duration) int64 {
	r := w.last
	suspect := w.limit > 0 && w.possible > w.limit && r.Largest <= w.limit
	if !suspect && r.Resident-r.Largest <= tolerance(r.Largest) {
		return r.Largest
	}
	if !suspect && w.possible <= w.peak+tolerance(w.peak) {
		return r.Largest
	}
	// Each measure of a growing tree is of a larger one, so all of them together cost a few times the last.
	grown := r.Resident > w.measuredUpTo+w.measuredUpTo/growth
	if !grown && !w.pace.mayMeasure(age, suspect) {
		return r.Largest
	}
	before := w.tree.Spent()
	measured := max(r.Largest, w.tree.Proportional())
	w.pace.noteMeasure(age, w.tree.Spent()-before, measured > w.peak+tolerance(w.peak))
	w.possible = measured
	w.measuredUpTo = max(w.measuredUpTo, r.Resident)
	return measured
}

func tolerance(size int64) int64 { return max(slack, size/precision) }

// End takes in what waiting for the last process has told: the largest peak of any one, and the CPU time of all.
func (w *Watch) End(highWater int64, cpuTime time.Duration) {
	w.highWater = max(w.highWater, highWater)
	// The time that was seen is the larger if a process let its children go without waiting for them.
	w.cpuTime = max(w.cpuTime, cpuTime)
}

// Usage returns the figures so far. A process's high-water mark shows a peak that fell between two looks. It includes the
// pages of files, and those can only be estimated, so it is reported but never held against the limit.
func (w *Watch) Usage() Usage {
	usage := Usage{PeakMemory: w.peak, CPUTime: w.cpuTime}
	if mostlyFiles := w.files > max(manyFiles, w.peak); !mostlyFiles {
		usage.PeakMemory = max(w.peak, w.highWater-w.files)
	}
	return usage
}
