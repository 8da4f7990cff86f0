package sizing

import (
	"fmt"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// A step has used far more than it asked for if it used farFactor times as much, and the difference could crowd a neighbour.
const (
	farFactor = 2
	farMemory = 128 << 20
	farCores  = 0.75
)

// Excess says of what a step used far more than it asked for, or gives "". A step that named no memory, or no cores at all with
// --cpus 0, has made no promise to break.
func Excess(usage *messages.StepUsage) string {
	var excesses []string
	asked, used := mostMemory(usage.Needs), int64(usage.MemoryBytes.GetMax())
	if asked > 0 && used >= farFactor*asked && used-asked >= farMemory && usage.OutOfMemory == 0 {
		excesses = append(excesses, fmt.Sprintf("up to %s of memory, and asked for %s", units.FormatSize(used), units.FormatSize(asked)))
	}
	// A lone job that names no cores, as in `muster run make -j8`, is meant to have the machine.
	alone := usage.Jobs == 1 && (usage.Needs == nil || usage.Needs.Cpus == nil)
	cpus, cores := AskedCPUs(usage.Needs), usage.Cores.GetMedian()
	if cpus > 0 && cores >= farFactor*cpus && cores-cpus >= farCores && !alone && !TooShort(usage) {
		excesses = append(excesses, fmt.Sprintf("%.1f cores for each job, and asked for %s", cores, formatCPUs(cpus)))
	}
	return strings.Join(excesses, "; it also used ")
}
