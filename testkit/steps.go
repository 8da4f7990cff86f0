package testkit

import (
	"time"

	"github.com/petermattis/goid"
)

// idleHorizon is how long nothing but heartbeats and ticks may happen before a wait counts as stuck.
const idleHorizon = 30 * time.Minute

// Step delivers one message, fires one timer that is due or resumes one function. It reports false,
// and does nothing, if there is nothing to do until time passes.
func (s *Sim) Step() (stepped bool) {
	s.drive(func() { stepped = s.step() })
	return stepped
}

// Settle takes steps until there is nothing to do at the present time.
func (s *Sim) Settle() {
	s.drive(func() {
		for s.step() {
		}
	})
}

// Advance lets d of virtual time pass, and all that happens in it.
func (s *Sim) Advance(d time.Duration) { s.awaitFor(d, func() bool { return false }) }

// Await runs the world until done is true, which is checked after every step. If that can never be,
// the test fails at once, saying what is stuck.
func (s *Sim) Await(what string, done func() bool) {
	s.enter()
	if t := s.tasks.current; t != nil && !s.isScenario(t) {
		t.park(what, done)
		return
	}
	s.drive(func() { s.runUntilStuck(what, done) })
}

// awaitFor reports whether done became true within d.
func (s *Sim) awaitFor(d time.Duration, done func() bool) (happened bool) {
	s.enter()
	limit := s.clock.elapsed + min(d, lastMoment-s.clock.elapsed)
	if t := s.tasks.current; t != nil && t.box != nil {
		// An actor only waits, as it would in a slow call, and leaves it to the test to move the world.
		defer s.after(d, func() {})()
		t.park("time to pass", func() bool { return done() || s.clock.elapsed >= limit })
		return done()
	}
	s.drive(func() { happened = s.runUntil(done, limit) })
	return happened
}

// drive calls f, which moves the world, on the simulation's own goroutine.
func (s *Sim) drive(f func()) {
	s.enter()
	switch t := s.tasks.current; {
	case t == nil:
		// Outside a bubble the simulation's goroutine is whichever one the test calls from.
		s.holder.Store(goid.Get())
		f()
	case s.isScenario(t):
		s.bubble.ask(f)
	default:
		s.Fatalf("Step, Settle and Advance are for the test itself; code that the simulation runs waits with cluster.Sleep")
	}
}

func (s *Sim) step() bool {
	s.takeStrays()
	choices := len(s.ready) + len(s.tasks.runnable)
	if s.clock.due() {
		choices++
	}
	if choices == 0 {
		return false
	}
	s.spendStep()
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
	s.finishStep()
	return true
}

// finishStep lets all that a step has woken come to rest, and stops the run if it has failed.
func (s *Sim) finishStep() {
	if s.bubble != nil {
		s.bubble.settle()
	}
	s.tasks.poll()
	if len(s.failures) > 0 {
		s.FailNow()
	}
}

// runUntil reports whether done became true by the limit.
func (s *Sim) runUntil(done func() bool, limit time.Duration) bool {
	s.budget.allowTime(limit - s.clock.elapsed)
	spent := s.budget.spent
	for !done() {
		if s.step() {
			continue
		}
		if s.clock.elapsed >= limit {
			return false
		}
		s.budget.forgiveStepsSince(spent)
		s.passTime(min(s.clock.next(), limit))
	}
	return true
}

func (s *Sim) runUntilStuck(what string, done func() bool) {
	s.noteProgress()
	began := s.clock.elapsed
	defer s.budget.during(what)()
	for !done() {
		if s.step() {
			continue
		}
		next, alive := s.nextMoment(began)
		if !alive {
			s.Fatalf("stuck waiting for %s%s", what, s.describeStuck())
		}
		s.passTime(next)
	}
}

// nextMoment gives the time to which a wait should move, or false if nothing can end it any more.
func (s *Sim) nextMoment(began time.Duration) (time.Duration, bool) {
	if s.bubble != nil {
		return s.bubble.nextMoment(began)
	}
	next := s.clock.next()
	return next, next != Forever && (s.clock.work > 0 || next <= s.lastProgress+s.horizon)
}

// passTime moves the clock on. In a bubble it stops short if one of Go's timers wakes something first.
func (s *Sim) passTime(until time.Duration) {
	until = s.spendTime(until)
	if s.bubble == nil {
		s.clock.elapsed = until
		return
	}
	s.bubble.sleep(until)
	s.finishStep()
}

func (s *Sim) noteProgress() { s.lastProgress = s.clock.elapsed }

func (s *Sim) describeStuck() string {
	// Finding out why takes steps, which a spent budget must not refuse.
	s.budget = budget{time: Forever, steps: s.budget.spent + defaultBudget.steps, spent: s.budget.spent, chosen: s.budget.chosen}
	text := s.tasks.describe()
	for _, pool := range s.pools {
		text = pool.describeStuck() + text
	}
	return text
}
