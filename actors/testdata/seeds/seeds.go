// Package seeds decides how many seeds Muster's own tests run, and spreads a long run of them over the cores.
package seeds

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/testkit"
)

// Count gives n, or a tenth of it under the race detector. One goroutine at a time runs in a simulation, so further seeds
// show the detector little that is new, and it makes each about ten times as slow.
func Count(n int) int {
	if underRaceDetector {
		return (n + 9) / 10
	}
	return n
}

// ballast is never touched, so it takes no real memory.
var ballast []byte //nolint:unused // Only the garbage collector reads it.

// CollectLess makes a small heap look larger to the garbage collector, because a simulation keeps a few megabytes and allocates
// many. A higher GOGC would also multiply the heaps of the few tests that are large.
func CollectLess() { ballast = make([]byte, 32<<20) }

// Spread is [testkit.Explore] for [Count] of n seeds, or those of MUSTER_SEED, on all cores. Runs of the scenario must share
// nothing without a lock. All stop soon after one has failed.
func Spread(t *testing.T, n int, scenario func(*testkit.Sim)) {
	t.Helper()
	var failed atomic.Bool
	var running sync.WaitGroup
	lanes := uint64(runtime.GOMAXPROCS(0))
	for number := range lanes {
		running.Go(func() {
			latest := uint64(math.MaxUint64)
			testkit.Explore(lane{t, &failed}, Count(n), func(sim *testkit.Sim) {
				// A seed that has failed is run again for its report, whatever the other lanes have found since.
				if sim.Seed() == latest || sim.Seed()%lanes == number && !failed.Load() {
					latest = sim.Seed()
					scenario(sim)
				}
			})
		})
	}
	running.Wait()
}

// lane is a test as one of its goroutines sees it, which may not call Fatal.
type lane struct {
	*testing.T
	failed *atomic.Bool
}

func (l lane) Fatal(args ...any) {
	l.failed.Store(true)
	l.Error(args...)
}
