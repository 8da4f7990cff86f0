// Package sizing decides, from what a step's jobs used, what to ask for next time and whether they used far more than they
// asked for.
package sizing

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

const (
	// memoryMargin allows for an input a little larger than any so far.
	memoryMargin = 1.2
	// leastMemory covers a brief peak that is below the size of the job's helper process, which the kernel's mark does not show.
	leastMemory = 32 << 20
	// ladderSpread is how many times the usual memory the most must be, for a ladder to be worth its reruns.
	ladderSpread = 2
	// timeMargin is wide because a timeout is only meant to catch a job that hangs, and the next machine may be slower.
	timeMargin = 3
	// stoppedFactor is how much more a step is given of what its jobs were stopped for, since their need is unknown.
	stoppedFactor = 4
	// spareCore is how far above a whole number of cores a job may go without being given another.
	spareCore = 0.25
	// leastSeconds is the running time below which cores say more about starting a process than about the job.
	leastSeconds = 1
)

// Advice is what to ask for. What is zero is unknown.
type Advice struct {
	CPUs float64
	// Memory is one size, or a ladder.
	Memory []int64
	// Enforce keeps a limit that the step has, where Memory is one size.
	Enforce bool
	Timeout time.Duration
}

// Advise works out what the step's jobs should ask for.
func Advise(usage *messages.StepUsage) Advice {
	advice := Advice{CPUs: cpusFor(usage), Memory: sizesFor(usage), Timeout: timeoutFor(usage)}
	advice.Enforce = len(advice.Memory) == 1 && isLimited(usage.GetNeeds())
	return advice
}

// Flags gives the advice as the arguments of a command line.
func (a Advice) Flags() []string {
	flags := []string{}
	if a.CPUs > 0 {
		flags = append(flags, "--cpus", formatCPUs(a.CPUs))
	}
	if len(a.Memory) > 0 {
		flags = append(flags, "--memory", formatSizes(a.Memory))
	}
	if a.Enforce {
		flags = append(flags, "--enforce-memory")
	}
	if a.Timeout > 0 {
		flags = append(flags, "--timeout", units.FormatDuration(a.Timeout))
	}
	return flags
}

// TooShort reports whether most of the step's jobs ended too soon for their cores to mean anything.
func TooShort(usage *messages.StepUsage) bool { return usage.GetSeconds().GetMedian() < leastSeconds }

// isLimited reports whether a job that passes its memory is stopped.
func isLimited(needs *messages.Needs) bool {
	return needs.GetEnforceMemory() || len(needs.GetMemoryLadder()) > 0
}

// AskedMemory gives the sizes that were asked for, in rising order.
func AskedMemory(needs *messages.Needs) []int64 {
	if needs.GetMemory() == 0 {
		return []int64{}
	}
	return slices.Concat([]int64{needs.GetMemory()}, needs.GetMemoryLadder())
}

// AskedCPUs gives the cores that were asked for, which is one if nobody said.
func AskedCPUs(needs *messages.Needs) float64 {
	if needs == nil || needs.Cpus == nil {
		return 1
	}
	return *needs.Cpus
}

func mostMemory(needs *messages.Needs) int64 { return slices.Max(append(AskedMemory(needs), 0)) }

// cpusFor goes by the 95th percentile and not by the most, because a job that lacks cores is only slower.
func cpusFor(usage *messages.StepUsage) float64 {
	if usage.Cores == nil || TooShort(usage) {
		return 0
	}
	for _, fraction := range []float64{0.1, 0.25, 0.5} {
		// The margin is wide, since a job on a busy machine gets less than it would take.
		if usage.Cores.P95 <= fraction/2 {
			return fraction
		}
	}
	return max(1, math.Ceil(usage.Cores.P95-spareCore))
}

// sizesFor gives a gang one size, since it can have no ladder. A step that has a ladder keeps its top, because the jobs so far
// may not include the large one that it is there for.
func sizesFor(usage *messages.StepUsage) []int64 {
	sizes := memoryFor(usage)
	if len(sizes) == 0 {
		return nil
	}
	most, top := sizes[len(sizes)-1], mostMemory(usage.Needs)
	switch {
	case usage.Gang:
		return []int64{most}
	case len(usage.Needs.GetMemoryLadder()) > 0 && top>>20 > most>>20:
		return append(sizes, top>>20<<20)
	}
	return sizes
}

func memoryFor(usage *messages.StepUsage) []int64 {
	used := usage.MemoryBytes
	if usage.OutOfMemory > 0 {
		tooLittle := max(used.GetMax(), float64(mostMemory(usage.Needs)))
		usual := tooLittle
		if mostFitted := 2*usage.OutOfMemory < usage.Jobs; mostFitted && used != nil {
			usual = used.Median
		}
		return slices.Compact([]int64{roundSize(usual * memoryMargin), roundSize(tooLittle * stoppedFactor)})
	}
	if used == nil {
		return nil
	}
	usual, most := roundSize(used.P95*memoryMargin), roundSize(used.Max*memoryMargin)
	if usage.TimedOut > 0 {
		// The jobs that were stopped might have gone on to use more, so they are given no less than before.
		return []int64{max(most, roundSize(float64(mostMemory(usage.Needs))))}
	}
	// Climbing a ladder would not pay for jobs that all fit anywhere.
	if most > ladderSpread*usual && most >= farMemory {
		return []int64{usual, most}
	}
	return []int64{most}
}

// roundSize rounds up to a power of two, or to one and a half times one.
func roundSize(bytes float64) int64 {
	size := int64(leastMemory)
	for ; float64(size) < bytes && size < math.MaxInt64/4; size *= 2 {
		if between := size + size/2; float64(between) >= bytes {
			return between
		}
	}
	return size
}

var roundTimeouts = []time.Duration{
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 20 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour, 12 * time.Hour,
}

func timeoutFor(usage *messages.StepUsage) time.Duration {
	seconds := usage.GetSeconds().GetMax() * timeMargin
	switch {
	case usage.TimedOut > 0:
		seconds = max(seconds, usage.Timeout.AsDuration().Seconds()*stoppedFactor)
	case usage.OutOfMemory > 0:
		// Nobody knows how long the jobs that were stopped would have taken.
		return 0
	}
	for _, timeout := range roundTimeouts {
		if timeout.Seconds() >= seconds {
			return timeout
		}
	}
	const day, mostDays = 24 * time.Hour, 100_000
	return time.Duration(min(math.Ceil(seconds/day.Seconds()), mostDays)) * day
}

func formatCPUs(cpus float64) string { return strconv.FormatFloat(cpus, 'f', -1, 64) }

// formatSizes writes round sizes as people type them.
func formatSizes(sizes []int64) string {
	words := make([]string, len(sizes))
	for i, size := range sizes {
		words[i] = fmt.Sprintf("%dM", size>>20)
		if size >= 1<<30 && size%(1<<29) == 0 {
			words[i] = fmt.Sprintf("%.12gG", float64(size)/(1<<30))
		}
	}
	return strings.Join(words, ",")
}
