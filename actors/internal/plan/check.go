package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/actors/internal/template"
	"github.com/muster/muster/messages"
)

// maxDuration keeps sums of a few durations from overflowing.
const maxDuration = 10 * 365 * 24 * time.Hour

// MaxDelay is how long after its submit a workflow may start.
const MaxDelay = maxDuration

// CheckName returns an error if name is not valid as a name, key, label or submitter.
func CheckName(name string) error {
	if len(name) > messages.MaxName {
		return fmt.Errorf("is %d bytes long, over the limit of %d", len(name), messages.MaxName)
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("holds a control character")
	}
	return nil
}

// UserOf gives the part of a submitter before the last @.
func UserOf(submitter string) string {
	if at := strings.LastIndexByte(submitter, '@'); at >= 0 {
		return submitter[:at]
	}
	return submitter
}

// CheckWeight returns an error if a workflow cannot have this weight.
func CheckWeight(weight float64) error {
	if !(weight >= messages.MinWeight && weight <= messages.MaxWeight) {
		return invalid("weight", "the weight is %v; it must be from %v to %v", weight, messages.MinWeight, messages.MaxWeight)
	}
	return nil
}

func checkWorkflow(spec *messages.Workflow) error {
	switch steps := len(spec.GetSteps()); {
	case steps == 0:
		return invalid("steps", "the workflow has no steps")
	case steps > messages.MaxSteps:
		return invalid("steps", "the workflow has %d steps, over the limit of %d", steps, messages.MaxSteps)
	case len(spec.After) > messages.MaxSteps:
		return invalid("after", "the workflow is after more than the limit of %d others", messages.MaxSteps)
	}
	if err := CheckName(spec.Name); err != nil {
		return invalid("name", "the workflow's name %v", err)
	}
	if deadline := spec.CancelWhen.GetDeadline(); deadline != nil && (deadline.AsDuration() <= 0 || !inRange(deadline)) {
		return invalid("cancel_when", "the deadline must be above zero and at most ten years")
	}
	if !inRange(spec.StartIn) {
		return invalid("start_in", "the delay must be from zero to ten years")
	}
	if spec.StartAt != nil && !spec.StartAt.IsValid() {
		return invalid("start_at", "the start time must lie in the years 1 to 9999")
	}
	if !inRange(spec.Keep) {
		return invalid("keep", "the time to keep the workflow must be from zero, which keeps it for good, to ten years")
	}
	if len(spec.CancelWhen.GetInput()) > messages.MaxPackedValue {
		return invalid("cancel_when", "the detector's input is over the limit of %d MiB", messages.MaxPackedValue>>20)
	}
	if len(spec.Project) > template.MaxPath {
		return invalid("project", "the path of the project is over the limit of %d bytes", template.MaxPath)
	}
	if err := CheckWeight(cmp.Or(spec.Weight, 1)); err != nil {
		return err
	}
	if err := checkMeta(spec.Meta); err != nil {
		return err
	}
	if err := checkStaged(spec); err != nil {
		return err
	}
	return checkSize(spec.Steps)
}

func inRange(d *durationpb.Duration) bool {
	return d.AsDuration() >= 0 && d.AsDuration() <= maxDuration
}

func (s *Step) checkSettings() error {
	spec := s.Spec
	if spec == nil {
		return s.invalid("", "it is empty")
	}
	if err := CheckName(s.Name); err != nil {
		return s.invalid("name", "the name %v", err)
	}
	switch {
	case spec.Retries < 0 || spec.Retries > messages.MaxRetries:
		return s.invalid("retries", "retries is %d; it must be from 0 to the limit of %d", spec.Retries, messages.MaxRetries)
	case spec.RetryDelay != nil && (spec.RetryDelay.First.AsDuration() <= 0 || !inRange(spec.RetryDelay.First) || !inRange(spec.RetryDelay.Max)):
		return s.invalid("retry_delay", "a retry delay must be above zero and at most ten years")
	case spec.RetryDelay.GetMax() != nil && spec.RetryDelay.Max.AsDuration() < spec.RetryDelay.First.AsDuration():
		return s.invalid("retry_delay", "the longest retry delay (%s) is shorter than the first (%s); give the first, and then the longest",
			spec.RetryDelay.Max.AsDuration(), spec.RetryDelay.First.AsDuration())
	case spec.MaxParallel < 0:
		return s.invalid("max_parallel", "max_parallel cannot be negative")
	case spec.MaxFails < 0 || !(spec.MaxFailsPercent >= 0 && spec.MaxFailsPercent <= 100):
		return s.invalid("max_fails", "max_fails must be a count, or a percentage up to 100")
	case !inRange(spec.Timeout):
		return s.invalid("timeout", "the timeout must be from zero to ten years")
	case !inRange(spec.KillAfter):
		return s.invalid("kill_after", "kill_after must be from zero to ten years")
	case !inRange(spec.Linger):
		return s.invalid("linger", "linger must be from zero to ten years")
	case !inRange(spec.Estimate):
		return s.invalid("estimate", "the estimate must be from zero to ten years")
	case spec.Exclusive && s.IsFunction():
		return s.invalid("exclusive", "a function cannot be exclusive, because nothing can kill it when its lease ends")
	case len(spec.Input) > messages.MaxPackedValue:
		return s.invalid("input", "the input is over the limit of %d MiB", messages.MaxPackedValue>>20)
	case s.IsFunction() && len(spec.Gather) > 0 && spec.Each != nil:
		return s.invalid("gather", "a function has one argument, so it takes each or gather, not both")
	case s.IsFunction() && len(spec.GatherAny) > 0 && spec.Each != nil:
		return s.invalid("gather_any", "a function has one argument, so it takes each or gather_any, not both")
	case strings.ContainsRune(spec.Cwd, 0):
		return s.invalid("cwd", "the directory holds a NUL byte")
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(spec.Env[name], 0) {
			return s.invalid("env", "%q cannot be an environment variable: a name has no =, and nothing holds a NUL byte", name)
		}
	}
	return nil
}
