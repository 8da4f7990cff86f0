package testkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// Funcs registers functions and detectors with every worker. They really run, as coroutines that
// yield in Muster's own calls or until their context is cancelled. Code that blocks on anything else
// fails the test, with its stack.
func Funcs(handlers ...cluster.Handler) Option {
	return func(s *setup) { s.handlers = append(s.handlers, handlers...) }
}

// library gives the routines of a machine.
func (p *Pool) library(machine Machine) actors.Library {
	library := actors.Library{}
	for _, handlers := range [][]cluster.Handler{p.handlers, machine.Funcs} {
		for _, handler := range handlers {
			if err := library.Add(handler.Routine()); err != nil {
				p.sim.Fatalf("%v", err)
			}
		}
	}
	return library
}

// functionState is the part of an execution that only a function has.
type functionState struct {
	task *task
	// asked numbers its checkpoints, and saved is the last that is committed.
	asked, saved uint64
}

func (e *execution) startFunction(takes time.Duration) {
	x, ctx := e.executor, newTaskContext()
	h := host{x.pool.sim, e}
	var result *messages.Result
	name := fmt.Sprintf("job %d of step %q on %s", e.Index, e.Step, x.worker.Name())
	e.task = h.sim.startTask(x.node, name, ctx, func() {
		if hosted := actors.WithHost(ctx, h); takes == 0 || h.Sleep(hosted, takes) == nil {
			result = x.library[e.Function].Run(hosted, e.Assignment)
		}
	}, func() {
		e.end(cmp.Or(e.stopped, result, &messages.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: "the function called runtime.Goexit"}))
	})
}

func (e *execution) stopFunction() {
	e.task.ctx.stop(actors.Interruption{Outcome: e.stopped.Outcome, Reason: e.stopped.Error})
	e.task.wake()
}

func (e *execution) Saved(sequence uint64) { e.saved = max(e.saved, sequence) }

func (x *executor) detect(check *messages.Check, report func(*messages.Verdict)) {
	sim, ctx, verdict := x.pool.sim, newTaskContext(), &messages.Verdict{}
	sim.startTask(x.node, fmt.Sprintf("the detector %q", check.Function), ctx, func() {
		verdict = x.library[check.Function].Check(actors.WithHost(ctx, host{sim: sim}), check)
	}, func() { report(verdict) })
}

// host is the simulated world. It has an execution only inside a function.
type host struct {
	sim       *Sim
	execution *execution
}

func (h host) Go(f func()) { h.sim.Go(f) }

func (h host) Sleep(ctx context.Context, d time.Duration) error {
	over := false
	defer h.sim.After(d, func() { over = true })()
	h.sim.Await("its sleep to end", func() bool { return over || ctx.Err() != nil })
	return context.Cause(ctx)
}

func (h host) Log() io.Writer { return h }

func (h host) Write(data []byte) (int, error) {
	if h.execution != nil {
		h.execution.log(true, data)
	}
	return len(data), nil
}

func (h host) Save(ctx context.Context, value []byte) error {
	e := h.execution
	if e == nil {
		return errors.New("only a running function has a checkpoint")
	}
	e.asked++
	sequence := e.asked
	e.report(&messages.Checkpoint{Sequence: sequence, Value: value})
	if h.sim.Await("its checkpoint to be committed", func() bool { return e.saved >= sequence || ctx.Err() != nil }); e.saved < sequence {
		return context.Cause(ctx)
	}
	return nil
}
