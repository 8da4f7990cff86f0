package cluster

import (
	"context"
	"fmt"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
)

// Function is a Go function that runs as jobs. It holds no state, so one value serves any number of
// nodes, clients and simulations.
type Function[In, Out any] struct {
	name    string
	run     func(context.Context, In) (Out, error)
	decode  func([]byte) (In, error)
	options []Option
}

// Func gives a function the name by which the cluster knows it, and default options for its jobs.
// To run, it must be in the Funcs of a node or a worker.
//
// In and Out travel as protobuf if they are messages, and otherwise as JSON. Each is at most 4 MiB
// once compressed. A job may run more than once, so the function should be safe to repeat; see [Attempt].
func Func[In, Out any](name string, run func(ctx context.Context, input In) (Out, error), options ...Option) *Function[In, Out] {
	decode, options := takeDecoder[In](options)
	return &Function[In, Out]{name: name, run: run, decode: decode, options: options}
}

// Routine implements [Handler].
func (f *Function[In, Out]) Routine() actors.Routine {
	return routine(f.name, body{run: f.call, zero: f.zeroResult})
}

func (f *Function[In, Out]) call(ctx context.Context, a *attempt) ([]byte, error) {
	input, err := f.decode(a.Input)
	if err != nil {
		return nil, Permanent(fmt.Errorf("the input of %s: %w", f.name, err))
	}
	output, err := f.run(ctx, input)
	if err != nil {
		return nil, err
	}
	return encodeResult(f.name, output)
}

func (f *Function[In, Out]) zeroResult() ([]byte, error) {
	var zero Out
	return encodeResult(f.name, zero)
}

func encodeResult[T any](name string, result T) ([]byte, error) {
	value, err := codec.Encode(result)
	if err != nil {
		return nil, Permanent(fmt.Errorf("the result of %s: %w", name, err))
	}
	return value, nil
}

// Submit calls the function once, as a workflow of its own. It returns when that is committed.
func (f *Function[In, Out]) Submit(ctx context.Context, to Client, input In, options ...Option) (*Future[Out], error) {
	step, err := f.once(input)
	run, _, err := submitAlone(ctx, to, step, err, f.options, options)
	if err != nil {
		return nil, err
	}
	return &Future[Out]{run}, nil
}

// Map calls the function for each input, as one workflow. It returns when that is committed.
func (f *Function[In, Out]) Map(ctx context.Context, to Client, inputs []In, options ...Option) (*Batch[Out], error) {
	step, err := f.over(inputs)
	run, accepted, err := submitAlone(ctx, to, step, err, f.options, options)
	if err != nil {
		return nil, err
	}
	return newBatch[Out](run, len(inputs), accepted), nil
}

// Step adds one call of the function to a workflow.
func (f *Function[In, Out]) Step(w *Workflow, input In, options ...Option) Step[Out] {
	step, err := f.once(input)
	return Step[Out]{w.add(step, err, f.options, options)}
}

// Over adds a call for each input to a workflow.
func (f *Function[In, Out]) Over(w *Workflow, inputs []In, options ...Option) Step[[]Out] {
	step, err := f.over(inputs)
	return Step[[]Out]{w.add(step, err, f.options, options)}
}

// Each adds a call for each element of another step's result, however many that turns out to have.
func (f *Function[In, Out]) Each(w *Workflow, inputs Step[[]In], options ...Option) Step[[]Out] {
	return Step[[]Out]{w.add(&messages.Step{Function: f.name}, nil, f.options, append([]Option{eachOf("Each", inputs)}, options...))}
}

// After adds one call, with another step's result as its input. That may be up to 64 MiB.
func (f *Function[In, Out]) After(w *Workflow, input Step[In], options ...Option) Step[Out] {
	return Step[Out]{w.add(&messages.Step{Function: f.name}, nil, f.options, append([]Option{gather("After", input)}, options...))}
}

// Follow adds a call for each item of another step, which starts as soon as that item's job has succeeded and is skipped
// if it has not. Its input is the item, as the other step was given it, and not that job's result.
func (f *Function[In, Out]) Follow(w *Workflow, step AnyStep, options ...Option) Step[[]Out] {
	return Step[[]Out]{w.add(&messages.Step{Function: f.name}, nil, f.options, append([]Option{follow(step)}, options...))}
}

// AfterAny is [Function.After] with the results of the jobs that succeeded, once the step has ended in any way. The call
// is skipped if none did, and is made again if a retry adds to them.
func (f *Function[In, Out]) AfterAny(w *Workflow, input Step[In], options ...Option) Step[Out] {
	return Step[Out]{w.add(&messages.Step{Function: f.name}, nil, f.options, append([]Option{gatherAny("AfterAny", input)}, options...))}
}

func (f *Function[In, Out]) once(input In) (*messages.Step, error) {
	value, err := codec.Encode(input)
	if err != nil {
		err = invalid("the input of %s: %v", f.name, err)
	}
	return &messages.Step{Function: f.name, Input: string(value)}, err
}

func (f *Function[In, Out]) over(inputs []In) (*messages.Step, error) {
	each, err := encodeItems(f.name, inputs)
	return &messages.Step{Function: f.name, Each: each}, err
}

func encodeItems[T any](name string, inputs []T) (*messages.Each, error) {
	return itemsFor(name, inputs, codec.Encode[T])
}

func itemsFor[T any](name string, inputs []T, encode func(T) ([]byte, error)) (*messages.Each, error) {
	if len(inputs) > messages.MaxJobs {
		return nil, invalid("%d inputs are over the limit of %d jobs", len(inputs), messages.MaxJobs)
	}
	values := make([]string, len(inputs))
	for i, input := range inputs {
		value, err := encode(input)
		if err != nil {
			return nil, invalid("input %d of %s: %v", i, name, err)
		}
		values[i] = string(value)
	}
	return &messages.Each{Sources: []*messages.Source{{Values: values}}}, nil
}

func invalid(format string, args ...any) error {
	return messages.Refuse(messages.Refusal_CODE_INVALID, format, args...)
}
