package testkit

import (
	"bytes"
	"fmt"
	"regexp"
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
	explore(t, seeds, checker(t, scenario, hangAfter))
}

func checker(t *testing.T, scenario func(*Sim), hangAfter time.Duration) func(trial) *result {
	startCodecs()
	ts := &trials{scenario: thenFinish(scenario)}
	return func(tr trial) *result {
		failedBefore := t.Failed()
		r := ts.runInBubble(t, tr, hangAfter)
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
func (ts *trials) runInBubble(t *testing.T, tr trial, hangAfter time.Duration) *result {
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
	stacks := run.watch(ended, hangAfter)
	r := run.result.Load()
	switch {
	case r != nil:
		return r
	case stacks != nil:
		return &result{trial: tr, hung: true, failure: fmt.Sprintf("virtual time cannot pass while a goroutine waits for a sync.Mutex, "+
			"for real input, or on a channel made outside the scenario. Nothing may hold a mutex while it waits, or while it sends "+
			"from a goroutine or a timer of its own.\n\n%s", stacks)}
	}
	return &result{trial: tr, hung: true, failure: fmt.Sprintf("a function given to After, Await, Commands or OnAttempt has blocked or called "+
		"runtime.Goexit. %s\n\n%s", assertOnSim, stackOf(goroutines(), run.driver.Load()))}
}

// watch gives nil when the bubble has ended. If it hangs instead, watch gives the stacks of the goroutines that hold it up.
func (run *bubbleRun) watch(ended <-chan struct{}, hangAfter time.Duration) []byte {
	ticker := time.NewTicker(glance)
	defer ticker.Stop()
	var pulse int64
	var still time.Duration
	for {
		select {
		case <-ended:
			return nil
		case <-ticker.C:
		}
		run.glances.Add(1)
		if now := run.pulse.Load(); now != pulse {
			pulse = now
			still = 0
			continue
		}
		stacks := culprits(goroutines(), run.driver.Load())
		if stacks == nil {
			still = 0
			continue
		}
		still += glance
		if still >= hangAfter {
			return stacks
		}
	}
}

var bubbleName = regexp.MustCompile(`synctest bubble [0-9]+`)

// culprits gives the stacks in the driver's bubble that are blocked on something outside it, or nil if any is running.
func culprits(all []goroutine, driver int64) (stacks []byte) {
	ours := bubbleName.Find(stackOf(all, driver))
	for _, g := range all {
		switch {
		case ours == nil || !bytes.Equal(bubbleName.Find(g.state), ours):
		case isRunning(g.state) || bytes.HasPrefix(g.state, []byte("syscall")):
			return nil
		case !bytes.Contains(g.state, []byte("(durable)")):
			stacks = fmt.Appendf(stacks, "%s\n\n", g.stack)
		}
	}
	return stacks
}
