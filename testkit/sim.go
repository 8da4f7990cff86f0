package testkit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/petermattis/goid"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/testkit/internal/stock"
)

// Each use of chance has a stream of its own, so that dropping a fault changes neither the other faults nor what the
// scenario draws.
const (
	orderStream = iota
	scenarioStream
	libraryStream
	firstChaosStream
)

const assertOnSim = "Assert on sim, not on t."

// Sim is one simulated world: a clock, and actors that take turns in an order drawn from a seed.
// Nothing moves unless the test moves it, by stepping, advancing time or waiting for something.
//
// A Sim stands in for the test's *testing.T in assertions, so that a failure can name its seed. Under [Check] any
// goroutine may use it. Otherwise it is for the goroutine that was given it, and for the actors and functions that it runs.
type Sim struct {
	seed uint64
	// random decides orders and delays. The other two are for the scenario and for Proto.Actor.
	random, scenarioRandom, libraryRandom *rand.Rand
	// ownSystem is system as Muster's own actors see it.
	system, ownSystem *actor.ActorSystem
	// root is the root context of system, without the middleware that Check gives it.
	root *actor.RootContext
	// adoption is the options that make an actor of the user's a simulated one.
	adoption []actor.PropsOption
	ctx      context.Context
	cancel   context.CancelFunc
	clock    clock
	// home is where the test's own actors live.
	home  *node
	nodes []*node
	pools []*Pool

	// holder is the goroutine that has the turn. No other may touch the simulation's state.
	holder atomic.Int64
	// bubble is nil unless Go's own time is virtual.
	bubble *bubble
	strays strays
	// realTime is the first sign that something went by real time.
	realTime string

	ready   []*mailbox
	numbers int
	keys    atomic.Int64
	tasks   tasks
	// lastProgress is when something last happened that could end a wait, and horizon how long to wait after that.
	lastProgress time.Duration
	horizon      time.Duration
	// routine is the longest timer of an actor that counts as a heartbeat or a tick.
	routine  time.Duration
	budget   budget
	batching batching
	chaos    chaos

	trace    trace
	failures []string
}

// newSim makes a world whose turn belongs to the calling goroutine.
func newSim(system *actor.ActorSystem, t trial) *Sim {
	seed := t.seed
	s := &Sim{
		seed: seed, random: rand.New(rand.NewPCG(seed, orderStream)), system: system, ownSystem: stock.WithOwnRoot(system),
		clock: clock{origin: origin}, horizon: idleHorizon, routine: routine, budget: defaultBudget,
		tasks: tasks{all: map[*task]struct{}{}}, chaos: chaos{only: t.only}, trace: trace{first: t.room, kindOf: map[reflect.Type]kindEntry{}},
	}
	s.holder.Store(goid.Get())
	s.scenarioRandom = rand.New(source{s, rand.NewPCG(seed, scenarioStream)})
	s.libraryRandom = rand.New(source{s, rand.NewPCG(seed, libraryStream)})
	s.ctx, s.cancel = context.WithCancel(actors.WithHost(context.Background(), &host{sim: s}))
	s.home = s.newNode("test")
	s.root = system.Root.Copy()
	s.adoption = append(s.home.runtime().Options(), actor.WithMailbox(s.home.mailboxesOf(usersActor)), actor.WithContextDecorator(s.decorate))
	return s
}

// close ends a run.
func (s *Sim) close() {
	s.cancel()
	for _, n := range s.nodes {
		n.kill()
	}
	s.killTasks()
}

// source is chance that users' code draws on, in its turn.
type source struct {
	sim   *Sim
	inner rand.Source
}

func (r source) Uint64() uint64 {
	r.sim.enter()
	return r.inner.Uint64()
}

func (s *Sim) hasTurn() bool { return s.holder.Load() == goid.Get() }

// enter starts every call that users' code can make. In a bubble, Go may have woken the caller out of its turn, and
// then it waits here for one.
func (s *Sim) enter() {
	if s.bubble != nil && !s.hasTurn() {
		s.enterWith()
	}
}

// enterWith is enter for a call that carries something. That tells apart goroutines which the simulation does not know.
func (s *Sim) enterWith(subjects ...any) {
	if s.bubble != nil && !s.hasTurn() && !s.bubble.awaitTurn(subjects) {
		runtime.Goexit()
	}
}

// entering makes f safe to hand to users' code.
func (s *Sim) entering(f func()) func() {
	return func() {
		s.enter()
		f()
	}
}

// expectWakeups says that this step runs users' code on the simulation's goroutine, and so may wake other goroutines.
func (s *Sim) expectWakeups() {
	if s.bubble != nil {
		s.bubble.wakeupsExpected = true
	}
}

// Seed is the seed of this run.
func (s *Sim) Seed() uint64 { return s.seed }

// Rand is a source of chance that the seed decides.
func (s *Sim) Rand() *rand.Rand { return s.scenarioRandom }

// Context is the context to pass to Muster's calls. It ends with the run.
func (s *Sim) Context() context.Context { return s.ctx }

// Now is the virtual time. It starts at midnight UTC on 1 January 2030.
func (s *Sim) Now() time.Time { return s.clock.origin.Add(s.Elapsed()) }

// Elapsed is how much virtual time has passed.
func (s *Sim) Elapsed() time.Duration {
	if s.bubble != nil && !s.hasTurn() {
		return time.Since(origin)
	}
	return s.clock.elapsed
}

// After calls f once d of virtual time has passed, unless stop is called first. f must not wait for
// anything; to do that, have it call [Sim.Go].
func (s *Sim) After(d time.Duration, f func()) (stop func()) {
	s.enterWith(d)
	return s.entering(s.after(d, func() {
		s.expectWakeups()
		f()
	}))
}

// after sets a timer that may end a wait.
func (s *Sim) after(d time.Duration, f func()) (stop func()) { return s.clock.after(d, true, f) }

// jitter gives a time that is d on average.
func (s *Sim) jitter(d time.Duration) time.Duration { return jitter(s.random, d) }

func jitter(random *rand.Rand, d time.Duration) time.Duration {
	if d <= 0 {
		return 0
	}
	return d/2 + time.Duration(random.Int64N(int64(d)+1))
}

// nextNumber numbers mailboxes, tasks and the ends of links.
func (s *Sim) nextNumber() int {
	s.numbers++
	return s.numbers
}

func (s *Sim) newKey() string { return fmt.Sprint("testkit-", s.keys.Add(1)) }

func (s *Sim) chance(p float64) bool { return p > 0 && s.random.Float64() < p }

// Logf adds a line to the trace that a failure prints.
func (s *Sim) Logf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if !s.hasTurn() {
		s.enterWith(line)
	}
	s.trace.tell(s.clock.elapsed, line)
}

// Errorf fails the run, which stops at its next step.
func (s *Sim) Errorf(format string, args ...any) {
	failure := fmt.Sprintf(format, args...)
	s.enterWith(failure)
	s.failures = append(s.failures, failure)
}

// Fatalf fails the run and stops it now.
func (s *Sim) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	s.FailNow()
}

// FailNow stops the run, as failed.
func (s *Sim) FailNow() {
	s.enter()
	if len(s.failures) == 0 {
		s.Errorf("FailNow was called")
	}
	if s.bubble != nil && s.hasTurn() && s.tasks.current != nil {
		// Nothing would recover a panic on a goroutine that the user started.
		runtime.Goexit()
	}
	panic(stopRun{})
}

// Helper does nothing. It is here for assertion libraries.
func (s *Sim) Helper() {}

// TraceHash sums up every step so far. Two runs took the same steps if their hashes are equal.
func (s *Sim) TraceHash() string {
	s.enter()
	return fmt.Sprintf("%016x", s.trace.hash)
}

// stopRun unwinds a run that has failed.
type stopRun struct{}
