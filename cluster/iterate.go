package cluster

import (
	"context"
	"time"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/messages"
)

// Iteration is an iterative map-reduce-update. In each round the master's model goes to every mapper,
// their outputs are reduced, and the update gives the next model or the result.
//
// Part, Model, Output and Result travel as a function's values do. Data stays with its mapper.
type Iteration[Part, Data, Model, Output, Result any] struct {
	// Load gives a mapper its data, which it keeps for all rounds, also while other members are replaced.
	Load func(ctx context.Context, part Part) (Data, error)
	// Map is a mapper's work in one round. It may be called again for a model that it has seen.
	Map func(ctx context.Context, data Data, model Model) (Output, error)
	// Reduce combines two outputs. They are folded in the order of the parts, whenever they arrive,
	// so a sum of floats comes out the same each time.
	Reduce func(a, b Output) Output
	// Update gives the next model or, to end the iteration, a result that is not nil.
	Update func(ctx context.Context, model Model, reduced Output) (next Model, result *Result, err error)
	// CheckpointEvery is how often the model is committed, for a new master to go on from. The
	// default is ten seconds.
	CheckpointEvery time.Duration
}

// Iterative is an [Iteration] that runs as a gang. It holds no state.
type Iterative[Part, Model, Result any] struct {
	routine actors.Routine
	options []Option
}

// Iterate gives an iteration the name by which the cluster knows it, and default options for its
// gang. To run, it must be in the Funcs of enough workers to hold the master and all mappers at once.
func Iterate[Part, Data, Model, Output, Result any](name string, it Iteration[Part, Data, Model, Output, Result], options ...Option) *Iterative[Part, Model, Result] {
	run := func(ctx context.Context, a *attempt) ([]byte, error) {
		switch {
		case a.Membership == nil:
			return nil, Permanent(invalid("%s is an iteration, and runs only as a gang", name))
		case a.Membership.Rank == 0:
			return it.lead(ctx, a)
		}
		return nil, it.serve(ctx, a)
	}
	return &Iterative[Part, Model, Result]{options: options, routine: routine(name, body{run: run})}
}

// Routine implements [Handler].
func (it *Iterative[Part, Model, Result]) Routine() actors.Routine { return it.routine }

// Submit starts a gang of a master and one mapper for each part, from a first model. It returns when
// that is committed.
func (it *Iterative[Part, Model, Result]) Submit(ctx context.Context, to Client, model Model, parts []Part, options ...Option) (*Future[Result], error) {
	step, err := it.gang(model, parts)
	run, _, err := submitAlone(ctx, to, step, err, it.options, options)
	if err != nil {
		return nil, err
	}
	return &Future[Result]{run}, nil
}

// Step adds such a gang to a workflow.
func (it *Iterative[Part, Model, Result]) Step(w *Workflow, model Model, parts []Part, options ...Option) Step[Result] {
	step, err := it.gang(model, parts)
	return Step[Result]{w.add(step, err, it.options, options)}
}

func (it *Iterative[Part, Model, Result]) gang(model Model, parts []Part) (*messages.Step, error) {
	step := &messages.Step{Function: it.routine.Name, Gang: &messages.Gang{Size: small(len(parts) + 1)}}
	value, err := codec.Encode(model)
	if err != nil {
		return step, invalid("the model of %s: %v", step.Function, err)
	}
	step.Input = string(value)
	step.Each, err = encodeItems(step.Function, parts)
	return step, err
}
