package testkit

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/petermattis/goid"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// glance is how often, in real time, a bubble is looked at from outside.
	glance = 50 * time.Millisecond
	// hangAfter is how long a bubble may stand still, in real time, with a goroutine blocked on something outside it.
	hangAfter = 5 * time.Second
	// timeToReport is how long before the timeout of go test a run that never ends is reported with its seed.
	timeToReport = 2 * time.Second
)

// Check runs a scenario once for each seed from 1 to seeds, with all of Go's time virtual, and stops at the first that
// fails. Muster's promises are checked at every step. When the scenario returns, all faults are healed, and every
// workflow that some worker could run must then finish.
//
// A seed that fails is run again, to see whether it replays and which faults of [Pool.Chaos] it needs. So the scenario
// must make all its own state. MUSTER_SEED=17 in the environment runs only that seed, and MUSTER_SEED=1000-2000 those.
//
// Each run is in a [synctest] bubble, whose rules hold: a channel or a timer made in it must not be used outside it, and
// time stands still while a goroutine waits for a sync.Mutex or for real input.
func Check(t *testing.T, seeds int, scenario func(sim *Sim)) {
	t.Helper()
	limits := patience{hangAfter: hangAfter}
	if deadline, has := t.Deadline(); has {
		limits.deadline = deadline.Add(-timeToReport)
	}
	explore(t, seeds, checker(t, scenario, limits))
}

// patience says, in real time, when a run is given up.
type patience struct {
	hangAfter time.Duration
	// deadline, unless it is zero, ends a run that has lasted for hangAfter, even if it is still busy.
	deadline time.Time
}

func checker(t *testing.T, scenario func(*Sim), limits patience) func(trial) *result {
	startCodecs()
	// A context makes its channel at the first use. If that were in a bubble, the next seed would crash the process.
	t.Context().Done()
	ts := &trials{scenario: thenFinish(scenario)}
	return func(tr trial) *result {
		failedBefore := t.Failed()
		r := ts.runInBubble(t, tr, limits)
		if t.Skipped() {
			t.SkipNow()
		}
		if r.failure == "" && t.Failed() && !failedBefore {
			// The race detector or an assertion on t has reported something, and running it again would only repeat that.
			t.Fatalf("seed %d failed%s", tr.seed, replayLine(tr, t))
		}
		return r
	}
}

// startCodecs uses the compressor and the decompressor of values outside any bubble. They make their channels at their
// first use, and serve the whole process.
var startCodecs = sync.OnceFunc(func() {
	packed, _ := wire.PackValue(wire.ValueBytes, make([]byte, 4<<10), messages.MaxPackedValue)
	_, _, _ = wire.UnpackValue(packed)
})

// bubbleRun is what the goroutines inside and outside a bubble share.
type bubbleRun struct {
	// pulse counts the run's turns and sleeps, and glances the looks from outside.
	pulse, glances atomic.Int64
	driver         atomic.Int64
	result         atomic.Pointer[result]
}

// runInBubble makes a run on other goroutines, and watches it from this one.
func (ts *trials) runInBubble(t *testing.T, tr trial, limits patience) *result {
	system := ts.systems.New()
	var run bubbleRun
	ended := make(chan struct{})
	go func() {
		var s *Sim
		defer func() {
			// synctest panics if it finds every goroutine blocked. After the run, those are what the scenario left behind.
			reason := recover()
			if s == nil {
				run.result.Store(&result{trial: tr, hung: true, failure: fmt.Sprint("its bubble could not be started: ", reason)})
			} else {
				// A test may keep the Sim, to read from it afterwards.
				s.bubble = nil
			}
			close(ended)
		}()
		synctest.Test(t, func(*testing.T) {
			run.driver.Store(goid.Get())
			time.Sleep(time.Until(origin))
			s = newSim(system, tr)
			b := newBubble(s, &run.pulse)
			s.bubble = b
			s.adoptRoot()
			s.useStockTimeouts()
			defer func() {
				began := run.glances.Load()
				b.close(func() bool { return run.glances.Load() > began+1 })
			}()
			run.result.Store(s.resultOf(tr, func() { b.play(func() { ts.scenario(s) }) }))
		})
	}()
	hang := run.watch(ended, limits)
	r := run.result.Load()
	switch {
	case r != nil:
		return r
	case hang != "":
		return &result{trial: tr, hung: true, failure: hang}
	}
	return &result{trial: tr, hung: true, failure: fmt.Sprintf("a function given to After, Await, Commands or OnAttempt has blocked or called "+
		"runtime.Goexit. %s\n\n%s", assertOnSim, stackOf(goroutines(), run.driver.Load()))}
}

// watch gives "" when the bubble has ended. If it hangs instead, watch says what holds it up.
func (run *bubbleRun) watch(ended <-chan struct{}, limits patience) string {
	began := time.Now()
	ticker := time.NewTicker(glance)
	defer ticker.Stop()
	var pulse int64
	var still time.Duration
	for {
		select {
		case <-ended:
			return ""
		case <-ticker.C:
		}
		run.glances.Add(1)
		if !limits.deadline.IsZero() && time.Now().After(limits.deadline) && time.Since(began) >= limits.hangAfter {
			return fmt.Sprintf("go test is about to time out, and this run is still going after %s of real time. Look for a loop that never "+
				"waits, or a fast ticker that runs while the test is stuck.\n\n%s", time.Since(began).Round(time.Second), stacksOf(run.inside()))
		}
		if now := run.pulse.Load(); now != pulse {
			pulse = now
			still = 0
			continue
		}
		blocked := culprits(run.inside())
		if len(blocked) == 0 {
			still = 0
			continue
		}
		still += glance
		if still >= limits.hangAfter {
			return fmt.Sprintf("virtual time cannot pass while a goroutine waits for a sync.Mutex, for real input, or on a channel made "+
				"outside the scenario. Nothing may hold a mutex while it waits, or while it sends from a goroutine or a timer of its "+
				"own.\n\n%s", stacksOf(blocked))
		}
	}
}

var bubbleName = regexp.MustCompile(`synctest bubble [0-9]+`)

// inside gives the goroutines in the run's bubble.
func (run *bubbleRun) inside() []goroutine {
	all := goroutines()
	ours := bubbleName.Find(stackOf(all, run.driver.Load()))
	return slices.DeleteFunc(all, func(g goroutine) bool { return ours == nil || !bytes.Equal(bubbleName.Find(g.state), ours) })
}

// culprits gives the goroutines of a bubble that are blocked on something outside it, or none if any is running.
func culprits(inside []goroutine) (blocked []goroutine) {
	for _, g := range inside {
		if isRunning(g.state) || bytes.HasPrefix(g.state, []byte("syscall")) {
			return nil
		}
		if !bytes.Contains(g.state, []byte("(durable)")) {
			blocked = append(blocked, g)
		}
	}
	return blocked
}
