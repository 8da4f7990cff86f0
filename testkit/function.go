package testkit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Funcs registers functions and detectors with every worker. They really run, and give way when they wait. Under
// [Explore] and [Run] they may wait only in Muster's own calls or on their context.
func Funcs(handlers ...cluster.Handler) Option {
	return func(s *setup) { s.handlers = append(s.handlers, handlers...) }
}

// FuncsFrom is [Funcs] for functions that share the state of their process, such as a cache or a semaphore. It calls
// build at each start of a worker, so that one that is restarted has fresh state.
func FuncsFrom(build func() []cluster.Handler) Option {
	return func(s *setup) { s.builders = append(s.builders, build) }
}

// Middleware wraps every call of a function on every worker, as [cluster.WorkerConfig.Middleware] does. The first is
// outermost.
func Middleware(middleware ...cluster.Middleware) Option {
	return func(s *setup) { s.middleware = append(s.middleware, middleware...) }
}

// library gives the routines of a new process on a machine.
func (p *Pool) library(machine Machine) actors.Library {
	library := actors.Library{}
	handlers := slices.Concat(p.handlers, machine.Funcs)
	for _, build := range p.builders {
		p.sim.expectWakeups()
		handlers = append(handlers, build()...)
	}
	for _, handler := range handlers {
		for _, middleware := range slices.Backward(p.middleware) {
			handler = middleware.Wrap(handler)
		}
		if err := library.Add(handler.Routine()); err != nil {
			p.sim.Fatalf("%v", err)
		}
	}
	return library
}

// functionState is the part of an execution that only a function has.
type functionState struct {
	task *task
	// asked numbers its checkpoints, and saved is the last that is committed.
	asked, saved uint64
	mail         []*wire.Mail
	wire.ProgressCell
	parkingState
}

func (e *execution) startFunction(takes time.Duration) {
	if takes > 0 && e.Membership == nil {
		// A timer is much cheaper than a coroutine that sleeps.
		e.cancelEnd = e.executor.pool.sim.after(takes, func() { e.startFunction(0) })
		return
	}
	x, ctx := e.executor, newTaskContext()
	h := &host{sim: x.pool.sim}
	var result *wire.Result
	name := fmt.Sprintf("job %d of step %q on %s", e.Index, e.Step, x.worker.Name())
	e.task = h.sim.startTask(x.node, name, ctx, func() {
		result = x.library[e.Function].Run(actors.WithHost(ctx, h), e.Assignment, e)
	}, func() {
		if e.survivesHandBack(result) {
			e.end(result)
			return
		}
		if e.stopped == nil {
			x.pool.functionReturned(x.worker)
		}
		e.end(cmp.Or(e.stopped, result, &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: "the function called runtime.Goexit"}))
	})
	h.task = e.task
}

func (e *execution) stopFunction() {
	if e.task == nil {
		e.cancelEnd()
		e.cancelKill = e.executor.pool.sim.after(0, func() { e.end(e.stopped) })
		return
	}
	e.task.interrupt(actors.Interruption{Outcome: e.stopped.Outcome, Reason: e.stopped.Error})
}

func (e *execution) Saved(sequence uint64) { e.saved = max(e.saved, sequence) }

func (x *executor) detect(check *wire.Check, report func(*wire.Verdict)) {
	h, ctx, verdict := &host{sim: x.pool.sim}, newTaskContext(), &wire.Verdict{}
	h.task = h.sim.startTask(x.node, fmt.Sprintf("the detector %q", check.Function), ctx, func() {
		verdict = x.library[check.Function].Check(actors.WithHost(ctx, h), check)
	}, func() { report(verdict) })
}

// enter starts each call that the function, or a goroutine of its own, makes about its attempt.
func (e *execution) enter(subject any) { e.task.sim.enterFor(e.task, e.Attempt, subject) }

// Write does not wait for a turn, because a logger holds its mutex while it writes.
func (e *execution) Write(data []byte) (int, error) {
	e.task.checkTurn()
	e.log(true, data)
	return len(data), nil
}

func (e *execution) Save(ctx context.Context, value []byte) error {
	e.enter(value)
	e.asked++
	sequence := e.asked
	e.report(&wire.Checkpoint{Sequence: sequence, Value: value})
	return e.executor.pool.sim.awaitIn(ctx, "its checkpoint to be committed", func() bool { return e.saved >= sequence })
}

func (e *execution) Send(mail *wire.Mail) {
	e.enter(mail.Kind)
	if mail.Kind == wire.Mail_KIND_OUTPUT {
		e.executor.pool.sim.noteProgress()
	}
	e.report(mail)
}

func (e *execution) Deliver(mail *wire.Mail) { e.mail = append(e.mail, mail) }

func (e *execution) Receive(ctx context.Context, patience time.Duration) (mail *wire.Mail, err error) {
	e.enter(patience)
	sim, over := e.executor.pool.sim, false
	defer sim.clock.after(patience, false, func() { over = true })()
	err = sim.awaitIn(ctx, "mail from its gang", func() bool { return over || len(e.mail) > 0 })
	if len(e.mail) > 0 {
		mail, e.mail = e.mail[0], e.mail[1:]
	}
	return mail, err
}

// host is the simulated world.
type host struct {
	sim *Sim
	// task is the function or detector whose context carries this host, or nil if there is none.
	task *task
}

func (h *host) Now() time.Time {
	h.task.checkTurn()
	return h.sim.Now()
}

func (h *host) NewKey() string {
	h.task.checkTurn()
	return h.sim.newKey()
}

func (h *host) Go(f func()) {
	h.task.checkTurn()
	h.sim.Go(f)
}

func (h *host) Sleep(ctx context.Context, d time.Duration) error {
	h.sim.enterFor(h.task, d)
	over := false
	defer h.sim.after(d, func() { over = true })()
	return h.sim.awaitIn(ctx, "its sleep to end", func() bool { return over })
}

func (h *host) Await(ctx context.Context, done <-chan struct{}) error {
	h.sim.enterFor(h.task)
	return h.sim.awaitIn(ctx, "the cluster", func() bool { return closed(done) })
}

// awaitIn waits until done returns true. It returns the context's cause if that ends first.
func (s *Sim) awaitIn(ctx context.Context, what string, done func() bool) error {
	defer s.wakeAtEndOf(ctx)()
	s.Await(what, func() bool { return done() || ctx.Err() != nil })
	if done() {
		return nil
	}
	return context.Cause(ctx)
}
