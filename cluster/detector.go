package cluster

import (
	"context"
	"fmt"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// CancelDetector is Go code that says when a workflow should be cancelled.
type CancelDetector[In any] struct {
	name  string
	check func(context.Context, In) (string, error)
}

// Detector names a check, which cancels its workflow by returning a reason that is not empty. To
// run, it must be in the Funcs of a node or a worker.
//
// It is called every second, or as [PollEvery] says, but not while its last call for the same
// workflow is still running, unless the leader or the workers have changed since. Its context ends only
// when its node or worker closes. One that fails, panics or hangs is logged, and cancels nothing.
func Detector[In any](name string, check func(ctx context.Context, input In) (reason string, err error)) *CancelDetector[In] {
	return &CancelDetector[In]{name, check}
}

// With is the option that has a workflow watched by the detector, called with input.
func (d *CancelDetector[In]) With(input In) Option {
	value, err := codec.Encode(input)
	if err != nil {
		return Option{err: invalid("the input of the detector %s: %v", d.name, err)}
	}
	return detectorOption("a detector", func(x *messages.Detector) { x.Function, x.Input = d.name, string(value) })
}

// Routine implements [Handler].
func (d *CancelDetector[In]) Routine() actors.Routine {
	return actors.Routine{Name: d.name, Check: func(ctx context.Context, check *wire.Check) (verdict *wire.Verdict) {
		verdict = &wire.Verdict{}
		defer func() {
			if reason := recover(); reason != nil {
				verdict.Error = clip(fmt.Sprint("panic: ", reason), messages.MaxReason)
			}
		}()
		input, err := codec.Decode[In]([]byte(check.Input))
		if err == nil {
			verdict.Reason, err = d.check(ctx, input)
		}
		verdict.Cancel = verdict.Reason != ""
		verdict.Reason = clip(verdict.Reason, messages.MaxReason)
		if err != nil {
			verdict.Error = clip(fmt.Sprintf("%s: %v", d.name, err), messages.MaxReason)
		}
		return verdict
	}}
}
