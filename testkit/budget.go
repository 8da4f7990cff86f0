package testkit

import (
	"fmt"
	"time"
)

const (
	year = 365 * 24 * time.Hour
	// lastMoment is as far as the clock goes. Go's own ends in the year 2262.
	lastMoment = 200 * year

	// The default budget grows by these steps for each job and for each worker, so that size alone does not use it up.
	stepsForJob    = 100
	stepsForWorker = 1_000_000
	// maxStepsAtOnce is how many steps may be taken with no time passing before that counts as a livelock, whatever the budget.
	maxStepsAtOnce = 200_000_000
)

var defaultBudget = budget{time: 10 * year, steps: 10_000_000}

// budget bounds a run, so that one that would never end fails with its seed.
type budget struct {
	time         time.Duration
	steps, spent int64
	// chosen says that the scenario has set the budget. Nothing is then added to it.
	chosen bool
	// atOnce counts the steps since time last passed.
	atOnce int64
	// waitsFor is what the test is waiting for, if anything.
	waitsFor string
}

// Budget makes the run fail once its virtual time passes d, or its steps pass steps, both counted from its start.
//
// Without it a run has ten years and ten million steps. What [Sim.Advance] takes is added to that, and so are 100 steps
// for each job of a batch and a million for each worker.
func (s *Sim) Budget(d time.Duration, steps int64) {
	s.enter()
	s.budget.time = d
	s.budget.steps = steps
	s.budget.chosen = true
}

func (b *budget) allowTime(d time.Duration) {
	if !b.chosen {
		b.time += min(max(d, 0), Forever-b.time)
	}
}

// forgiveStepsSince is called as time passes in an Advance, which ends by itself unless it takes too many steps at once.
func (b *budget) forgiveStepsSince(spent int64) {
	if !b.chosen {
		b.spent = spent
	}
}

func (b *budget) during(wait string) (end func()) {
	outer := b.waitsFor
	b.waitsFor = wait
	return func() { b.waitsFor = outer }
}

func (s *Sim) spendStep() {
	b := &s.budget
	b.spent++
	b.atOnce++
	if b.atOnce > maxStepsAtOnce {
		s.Fatalf("livelock: %d steps were taken while no time passed", maxStepsAtOnce)
	}
	if b.spent <= b.steps {
		return
	}
	if !b.chosen {
		b.steps = defaultBudget.steps + s.stepsForSize()
	}
	if b.spent > b.steps {
		s.failOverBudget(fmt.Sprintf("%d steps", b.steps))
	}
}

func (s *Sim) stepsForSize() (steps int64) {
	for _, pool := range s.pools {
		steps += stepsForWorker * int64(len(pool.workers))
		for _, w := range pool.promises.workflows {
			// A workflow's first job adds nothing, or a loop that submits for ever would earn its own budget.
			steps += stepsForJob * max(w.status.GetCounts().Total()-1, 0)
		}
	}
	return steps
}

// spendTime gives how far the clock may move towards until.
func (s *Sim) spendTime(until time.Duration) time.Duration {
	limit := min(s.budget.time, lastMoment)
	if s.clock.elapsed >= limit {
		s.failOverBudget(fmt.Sprint(limit, " of virtual time"))
	}
	s.budget.atOnce = 0
	return min(until, limit)
}

func (s *Sim) failOverBudget(amount string) {
	text := "the run has used up its budget of " + amount
	if s.budget.waitsFor != "" {
		text += ", waiting for " + s.budget.waitsFor
	}
	s.Fatalf("%s. If it needs more, call sim.Budget.%s", text, s.describeStuck())
}
