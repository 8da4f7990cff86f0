package testkit

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/petermattis/goid"
)

const (
	// Go's timers cannot be seen, so a wait counts as stuck only after this long. Heartbeats make time dear, so a run that
	// has them gives up sooner.
	patienceWithHeartbeats = 25 * time.Hour
	patienceWithout        = 400 * 24 * time.Hour
	// A goroutine can make a wait's condition true without the simulation hearing of it. So the condition is looked at
	// again when the wait has grown by this part of its length.
	strideDivisor = 64
)

// bubble runs a simulation in a synctest bubble, where Go's own timers are virtual and blocking can be noticed.
//
// The simulation has a goroutine of its own, and the scenario is a task. Go wakes goroutines in any order and in
// parallel, so one that wants to touch the simulation out of its turn waits as an arrival. Once everything in the bubble
// is blocked, the arrivals get their turns in an order drawn from the seed.
type bubble struct {
	sim      *Sim
	scenario *task
	// errand is what the scenario has asked the simulation's goroutine to do for it.
	errand func()
	// wakeupsExpected says that goroutines may be running, and that the step must wait for them.
	wakeupsExpected bool
	// waiting holds the arrivals that have been put in order.
	waiting []*task
	timer   *time.Timer
	// bell wakes the simulation while it lets time pass.
	bell chan struct{}
	// pulse shows, outside the bubble, that the run is moving.
	pulse *atomic.Int64

	mu       sync.Mutex
	known    map[int64]*task
	arrivals []arrival
	over     bool
}

// newBubble must be called in a synctest bubble whose clock stands at origin.
func newBubble(s *Sim, pulse *atomic.Int64) *bubble {
	return &bubble{sim: s, pulse: pulse, timer: time.NewTimer(lastMoment), bell: make(chan struct{}, 1), known: map[int64]*task{}}
}

func (s *Sim) isScenario(t *task) bool { return s.bubble != nil && t == s.bubble.scenario }

// play runs the scenario to its end, and moves the world whenever it waits, in the testkit's calls or in Go's.
func (b *bubble) play(scenario func()) {
	s, returned := b.sim, false
	b.scenario = s.newTask(s.home, "the test")
	b.scenario.then = func() {
		if !returned && len(s.failures) == 0 {
			s.Errorf("the test called runtime.Goexit. %s", assertOnSim)
		}
	}
	b.scenario.launch(func() {
		scenario()
		returned = true
	})
	for !b.scenario.ended {
		s.giveTurn(b.scenario)
		s.finishStep()
		if b.scenario.blocked && !b.scenario.ended {
			s.runUntilStuck("the test to go on", func() bool { return b.errand != nil || b.scenario.ended })
		}
		if errand := b.errand; errand != nil {
			b.errand = nil
			errand()
			b.checkClocksAgree()
		}
	}
}

// ask is called by the scenario, and returns when the errand has been run.
func (b *bubble) ask(errand func()) {
	if b.scenario.killed {
		runtime.Goexit()
	}
	b.errand = errand
	b.scenario.yield()
}

func (b *bubble) register(t *task) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.known[t.goroutine] = t
}

// finish is called by a task as it ends.
func (b *bubble) finish(t *task) {
	hasTurn := b.sim.hasTurn() || b.awaitTurn(nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.known, t.goroutine)
	if hasTurn {
		t.ended = true
	}
}

// runTurn returns when every goroutine is blocked again.
func (b *bubble) runTurn(t *task) {
	t.blocked = true
	t.ctx.deliver()
	select {
	case t.turn <- struct{}{}:
	default:
		// A task that is killed while it is blocked may never have taken its last turn.
	}
	synctest.Wait()
	b.pulse.Add(1)
}

// awaitTurn is called by a goroutine that is out of its turn. It reports false if the run is over.
func (b *bubble) awaitTurn(subjects []any) bool {
	t := b.arrive(subjects)
	if t == nil {
		return false
	}
	b.ring()
	<-t.turn
	return !t.killed
}

// awaitTurnToPost is awaitTurn for a message.
func (b *bubble) awaitTurnToPost(to *mailbox, d delivery) bool {
	if b.awaitTurn([]any{to.number, d.message}) {
		return true
	}
	// Ending the goroutine is what stops a repeating timer. But a future holds its lock while it sends.
	if !d.isSystem && d.message != actor.ErrTimeout {
		runtime.Goexit()
	}
	return false
}

func (b *bubble) arrive(subjects []any) *task {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.over {
		return nil
	}
	id := goid.Get()
	t := b.known[id]
	if t == nil {
		t = &task{sim: b.sim, node: b.sim.home, name: "a timer or a goroutine", goroutine: id, turn: make(chan struct{}, 1), guest: true}
	}
	b.arrivals = append(b.arrivals, arrival{task: t, subjects: subjects})
	return t
}

func (b *bubble) ring() {
	select {
	case b.bell <- struct{}{}:
	default:
	}
}

// settle gives every arrival its turn, and then those that they have woken. No other step comes between, because an
// arrival may hold a lock.
func (b *bubble) settle() {
	s := b.sim
	b.checkClocksAgree()
	if b.wakeupsExpected {
		b.wakeupsExpected = false
		synctest.Wait()
	}
	for b.admit() && len(s.failures) == 0 {
		last, chosen := len(b.waiting)-1, s.random.IntN(len(b.waiting))
		t := b.waiting[chosen]
		b.waiting[chosen] = b.waiting[last]
		b.waiting = b.waiting[:last]
		s.spendStep()
		s.noteProgress()
		s.resumeOnNode(t)
	}
}

// admit moves the arrivals to those waiting, in an order that does not depend on which came first. It reports whether
// any are waiting.
func (b *bubble) admit() bool {
	b.mu.Lock()
	arrivals := b.arrivals
	b.arrivals = nil
	b.mu.Unlock()
	if len(arrivals) > 1 {
		sortArrivals(arrivals)
	}
	for _, a := range arrivals {
		a.task.blocked = false
		b.sim.tasks.all[a.task] = struct{}{}
		b.waiting = append(b.waiting, a.task)
	}
	return len(b.waiting) > 0
}

// checkClocksAgree fails the run if Go's clock has moved by itself, which means that users' code has blocked the
// simulation's goroutine. No actor could run meanwhile, so whatever that code waited for will have timed out.
func (b *bubble) checkClocksAgree() {
	if waited := time.Since(origin) - b.sim.clock.elapsed; waited > 0 {
		b.sim.clock.elapsed += waited
		b.sim.Fatalf("a function given to After, Await, Commands, FuncsFrom or OnAttempt has waited for %s, while the world stood still. "+
			"Wait in the test itself, or in sim.Go.", waited)
	}
}

// sleep lets Go's clock run on to a virtual time, or until something arrives.
func (b *bubble) sleep(until time.Duration) {
	b.checkClocksAgree()
	b.timer.Reset(until - time.Since(origin))
	select {
	case <-b.timer.C:
	case <-b.bell:
	}
	b.sim.clock.elapsed = time.Since(origin)
	b.wakeupsExpected = true
	b.pulse.Add(1)
}

// nextMoment is [Sim.nextMoment] where Go's timers may end the wait too.
func (b *bubble) nextMoment(began time.Duration) (time.Duration, bool) {
	s := b.sim
	now, next := s.clock.elapsed, s.clock.next()
	patience := max(s.horizon, patienceWithHeartbeats)
	if s.budget.chosen {
		patience = max(patience, min(s.budget.time, lastMoment))
	} else if next == Forever {
		patience = patienceWithout
	}
	alive := s.clock.work > 0 || now < s.lastProgress+patience
	return min(next, now+max((now-began)/strideDivisor, time.Millisecond)), alive
}

// wakeAtEndOf makes the simulation look at its waits as soon as ctx ends, which one of Go's timers may bring about.
func (s *Sim) wakeAtEndOf(ctx context.Context) (stop func()) {
	b := s.bubble
	if b == nil || ctx == s.ctx {
		return func() {}
	}
	unregister := context.AfterFunc(ctx, b.ring)
	return func() { unregister() }
}

// close ends the run, and gives the tasks that are blocked on Go's timers the time to notice. Go cannot end a goroutine
// from outside, so one that is still blocked when impatient reports true is left behind.
func (b *bubble) close(impatient func() bool) {
	synctest.Wait()
	b.mu.Lock()
	b.over = true
	b.mu.Unlock()
	b.admit()
	b.sim.close()
	// Proto.Actor starts a goroutine for a dead letter that lives for a millisecond.
	time.Sleep(time.Millisecond)
	synctest.Wait()
	for nap := time.Millisecond; b.tasksLeft() && nap < year && !impatient(); nap *= 2 {
		time.Sleep(nap)
		synctest.Wait()
	}
}

func (b *bubble) tasksLeft() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.known) > 0
}
