package testkit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

const (
	// idleHorizon is how long nothing but heartbeats and ticks may happen before a wait counts as stuck.
	idleHorizon = 30 * time.Minute
	// maxStepsAtOnce is how many steps may be taken with no time passing before that counts as a livelock.
	maxStepsAtOnce = 200_000_000
)

// Sim is one simulated world: a clock, and actors that take turns in an order drawn from a seed.
// Nothing moves unless the test moves it, by stepping, advancing time or waiting for something.
//
// A Sim stands in for the test's *testing.T in assertions, so that a failure can name its seed. It
// is for the goroutine that was given it, and for the functions that it runs.
type Sim struct {
	seed   uint64
	random *rand.Rand
	system *actor.ActorSystem
	ctx    context.Context
	clock  clock
	// home is where the test's own actors live.
	home  *node
	nodes []*node
	pools []*Pool

	ready     []*mailbox
	mailboxes int
	keys      int
	tasks     tasks
	// lastProgress is when something last happened that could end a wait, and horizon how long to wait after that.
	lastProgress time.Duration
	horizon      time.Duration
	// routine is the longest timer of an actor that counts as a heartbeat or a tick.
	routine     time.Duration
	stepsAtOnce int
	// delivering is the mailbox whose actor is handling a message.
	delivering *mailbox
	batching   batching

	trace    trace
	failures []string
}

// Seed is the seed of this run.
func (s *Sim) Seed() uint64 { return s.seed }

// Rand is a source of chance that the seed decides.
func (s *Sim) Rand() *rand.Rand { return s.random }

// Context is the context to pass to Muster's calls. It ends with the run.
func (s *Sim) Context() context.Context { return s.ctx }

// Now is the virtual time. It starts at midnight UTC on 1 January 2030.
func (s *Sim) Now() time.Time { return s.clock.Now() }

// Elapsed is how much virtual time has passed.
func (s *Sim) Elapsed() time.Duration { return s.clock.elapsed }

// After calls f once d of virtual time has passed, unless stop is called first. f must not wait for
// anything; to do that, have it call [Sim.Go].
func (s *Sim) After(d time.Duration, f func()) (stop func()) { return s.clock.after(d, true, f) }

// Step delivers one message, fires one timer that is due or resumes one function. It reports false,
// and does nothing, if there is nothing to do until time passes.
func (s *Sim) Step() bool {
	if s.tasks.current != nil {
		s.Fatalf("Step, Settle and Advance are for the test itself; code that the simulation runs waits with cluster.Sleep")
	}
	choices := len(s.ready) + len(s.tasks.runnable)
	if s.clock.due() {
		choices++
	}
	if choices == 0 {
		return false
	}
	s.stepsAtOnce++
	if s.stepsAtOnce > maxStepsAtOnce {
		s.Fatalf("livelock: %d steps were taken while no time passed", maxStepsAtOnce)
	}
	switch choice := s.choose(choices); {
	case choice < len(s.ready):
		s.ready[choice].deliver()
	case choice < len(s.ready)+len(s.tasks.runnable):
		s.resume(choice - len(s.ready))
	default:
		if s.clock.fire() {
			s.noteProgress()
		}
	}
	s.tasks.poll()
	if len(s.failures) > 0 {
		s.FailNow()
	}
	return true
}

// Settle takes steps until there is nothing to do at the present time.
func (s *Sim) Settle() {
	for s.Step() {
	}
}

// Advance lets d of virtual time pass, and all that happens in it.
func (s *Sim) Advance(d time.Duration) { s.runUntil(func() bool { return false }, s.clock.elapsed+d) }

// runUntil reports whether done became true by the limit.
func (s *Sim) runUntil(done func() bool, limit time.Duration) bool {
	for !done() {
		if s.Step() {
			continue
		}
		next, pending := s.clock.next()
		s.stepsAtOnce = 0
		if !pending || next > limit {
			s.clock.elapsed = max(s.clock.elapsed, limit)
			return false
		}
		s.clock.elapsed = next
	}
	return true
}

// Await runs the world until done is true, which is checked after every step. If that can never be,
// the test fails at once, saying what is stuck.
func (s *Sim) Await(what string, done func() bool) {
	if task := s.tasks.current; task != nil {
		task.park(what, done)
		return
	}
	if box := s.delivering; box != nil {
		// An actor that waits in a call gets no other message meanwhile.
		defer box.block()()
	}
	s.noteProgress()
	for !done() {
		if s.Step() {
			continue
		}
		next, pending := s.clock.next()
		s.stepsAtOnce = 0
		if !pending || s.clock.work == 0 && next > s.lastProgress+s.horizon {
			s.Fatalf("stuck waiting for %s%s", what, s.describeStuck())
		}
		s.clock.elapsed = next
	}
}

func (s *Sim) noteProgress() { s.lastProgress = s.clock.elapsed }

func (s *Sim) describeStuck() string {
	text := ""
	for _, pool := range s.pools {
		text += pool.describeStuck()
	}
	return text + s.tasks.describe()
}

// jitter gives a time that is d on average.
func (s *Sim) jitter(d time.Duration) time.Duration {
	if d <= 0 {
		return 0
	}
	return d/2 + time.Duration(s.random.Int64N(int64(d)+1))
}

func (s *Sim) newKey() string {
	s.keys++
	return fmt.Sprint("testkit-", s.keys)
}

func (s *Sim) chance(p float64) bool { return p > 0 && s.random.Float64() < p }

// Logf adds a line to the trace that a failure prints.
func (s *Sim) Logf(format string, args ...any) {
	s.trace.tell(s.clock.elapsed, fmt.Sprintf(format, args...))
}

// Errorf fails the run, which stops at its next step.
func (s *Sim) Errorf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

// Fatalf fails the run and stops it now.
func (s *Sim) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	s.FailNow()
}

// FailNow stops the run, as failed.
func (s *Sim) FailNow() {
	if len(s.failures) == 0 {
		s.Errorf("FailNow was called")
	}
	panic(stopRun{})
}

// Helper does nothing. It is here for assertion libraries.
func (s *Sim) Helper() {}

// TraceHash sums up every step so far. Two runs took the same steps if their hashes are equal.
func (s *Sim) TraceHash() string { return fmt.Sprintf("%016x", s.trace.hash) }

// stopRun unwinds a run that has failed.
type stopRun struct{}
