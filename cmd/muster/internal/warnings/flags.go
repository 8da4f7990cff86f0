package warnings

import (
	"fmt"
	"runtime"

	"github.com/muster/muster/messages"
)

var flagRules = []rule{
	jobsBeyondCores,
	eachStep(wholeEnvironment),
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

// wholeEnvironment tells of --env _, with which GNU parallel copies every variable. Shells set _, so it is not refused.
func wholeEnvironment(step *messages.Step) string {
	if _, given := step.Env["_"]; !given {
		return ""
	}
	return "--env _ copies only the variable named _, and not all of them as in GNU parallel; give --env NAME for each"
}
