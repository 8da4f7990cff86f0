package process

import (
	"os"

	"github.com/muster/muster/cluster/internal/footprint"
)

// peakFilter judges the peak resident size that wait gives. That is never below the peak of the process that called exec,
// here the helper, so it counts only when it is above that. Smaller commands are known only by looking at them as they run.
type peakFilter struct {
	floor int64 // the helper's own peak, when last read
}

// countingError allows for the kernel's approximate page counts.
const countingError = 1 << 20

// fromUsage returns the bytes that a reaped process's ru_maxrss proves, or 0.
func (f *peakFilter) fromUsage(maxRSS int64) int64 {
	peak := maxRSS << 10
	if peak > f.floor+countingError {
		f.floor = max(f.floor, footprint.HighWater(os.Getpid()))
	}
	if peak > f.floor+countingError {
		return peak
	}
	return 0
}
