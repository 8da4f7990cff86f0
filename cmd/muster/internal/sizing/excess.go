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

// Excess says of what a step used far more than it asked for, and which flags would mend that. It gives "" for an ordinary
// step. One that named no memory, or no cores at all with --cpus 0, has made no promise to break.
func Excess(usage *messages.StepUsage) string {
	var excesses []string
	var remedy Advice
	advice := Advise(usage)
	asked, used := mostMemory(usage.Needs), int64(usage.MemoryBytes.GetMax())
	if asked > 0 && used >= farFactor*asked && used-asked >= farMemory && usage.OutOfMemory == 0 {
		excesses = append(excesses, fmt.Sprintf("up to %s of memory, and asked for %s", units.FormatSize(used), units.FormatSize(asked)))
		remedy.Memory = advice.Memory
		remedy.Enforce = advice.Enforce
	}
	// A lone job that names no cores, as in `muster run make -j8`, is meant to have the machine.
	alone := usage.Jobs == 1 && (usage.Needs == nil || usage.Needs.Cpus == nil)
	cpus, cores := AskedCPUs(usage.Needs), usage.Cores.GetMedian()
	if cpus > 0 && cores >= farFactor*cpus && cores-cpus >= farCores && !alone && !TooShort(usage) {
		excesses = append(excesses, fmt.Sprintf("%.1f cores for each job, and asked for %s", cores, formatCPUs(cpus)))
		remedy.CPUs = advice.CPUs
	}
	if len(excesses) == 0 {
		return ""
	}
	return fmt.Sprintf("used %s; next time: %s", strings.Join(excesses, "; it also used "), strings.Join(remedy.Flags(), " "))
}
