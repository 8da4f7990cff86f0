package warnings

import (
	"fmt"
	"runtime"
)

var jobsRules = []rule{
	jobsBeyondCores,
}

// jobsBeyondCores tells of -j+N, which GNU parallel adds to the cores.
func jobsBeyondCores(subject *Subject) string {
	surplus := subject.Jobs.Surplus()
	if surplus == 0 {
		return ""
	}
	return fmt.Sprintf("-j%s means -j %d here; for %d more than this machine's cores, as in GNU parallel, write -j %d",
		subject.Jobs.Typed, surplus, surplus, runtime.NumCPU()+surplus)
}
