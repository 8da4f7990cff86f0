package warnings

import (
	"fmt"
	"regexp"
	"runtime"

	"github.com/muster/muster/messages"
)

var flagRules = []rule{
	jobsBeyondCores,
	eachStep(wholeEnvironment),
	delayWithoutRetries,
	eachStep(placeholderInKey),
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

func delayWithoutRetries(subject *Subject) string {
	for _, step := range subject.Workflow.GetSteps() {
		switch {
		case step.RetryDelay == nil || step.Retries > 0:
		case len(subject.Command) > 0:
			return "--retry-delay does nothing, since a failed job is not tried again; add --retries N"
		default:
			return fmt.Sprintf("the retry_delay of step %q does nothing, since a failed job is not tried again; give the step retries", step.Name)
		}
	}
	return ""
}

var anyPlaceholder = regexp.MustCompile(`\{[^{}]*\}`)

// placeholderInKey tells of a limit or a rate that was meant to have a key for each item.
func placeholderInKey(step *messages.Step) string {
	var keys []string
	for _, limit := range step.Limits {
		keys = append(keys, limit.Key)
	}
	for _, rate := range step.Rates {
		keys = append(keys, rate.Key)
	}
	for _, key := range keys {
		if step.Each != nil && anyPlaceholder.MatchString(key) {
			return fmt.Sprintf("the key %q stays as typed, so all the items share it; give each key a submit or a step of its own", key)
		}
	}
	return ""
}
