package testkit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
)

// TB is the part of [testing.TB] that the testkit uses.
type TB interface {
	Helper()
	Name() string
	Fatal(args ...any)
}

// Explore runs a scenario once for each seed from 1 to seeds, and stops at the first that fails.
// Muster's promises are checked at every step. When the scenario returns, all faults are healed, and
// every workflow that some worker could run must then finish.
//
// MUSTER_SEED=17 in the environment runs only that seed, and MUSTER_SEED=1000-2000 those.
func Explore(t TB, seeds int, scenario func(sim *Sim)) {
	t.Helper()
	first, last := uint64(1), uint64(max(seeds, 1))
	if text := os.Getenv("MUSTER_SEED"); text != "" {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		var errFirst, errLast error
		first, errFirst = strconv.ParseUint(from, 10, 63)
		last, errLast = strconv.ParseUint(to, 10, 63)
		if errFirst != nil || errLast != nil || last < first {
			t.Fatal(fmt.Sprintf("MUSTER_SEED is %q; it must be a seed, such as 17, or a range, such as 1-1000", text))
			return
		}
	}
	// Making an actor system costs more than a short scenario, so the seeds share one.
	system := actors.NewSystem(hclog.NewNullLogger())
	for seed := first; seed <= last; seed++ {
		err := run(system, seed, func(sim *Sim) {
			scenario(sim)
			for _, pool := range sim.pools {
				pool.finish()
			}
		})
		if err != nil {
			t.Fatal(fmt.Sprintf("%v\n\nreplay: MUSTER_SEED=%d go test -run '%s'", err, seed, runPattern(t.Name())))
			return
		}
	}
}

func runPattern(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(part), "'", ".") + "$"
	}
	return strings.Join(parts, "/")
}

// Run runs a scenario once. Muster's promises are checked at every step, but work may be left
// unfinished. The error of a run that fails holds its trace.
func Run(seed uint64, scenario func(sim *Sim)) error {
	return run(actors.NewSystem(hclog.NewNullLogger()), seed, scenario)
}

func run(system *actor.ActorSystem, seed uint64, scenario func(*Sim)) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Sim{seed: seed, random: rand.New(rand.NewPCG(seed, 0)), system: system, clock: clock{origin: origin}, horizon: idleHorizon, routine: routine}
	s.ctx, s.home = actors.WithHost(ctx, &host{sim: s}), s.newNode("test")
	defer func() {
		if reason := recover(); reason != nil && reason != (stopRun{}) {
			s.Errorf("panic: %v\n%s", reason, debug.Stack())
		}
		if len(s.failures) > 0 {
			err = fmt.Errorf("%s\nseed %d failed at %s: %s", &s.trace, seed, s.clock.elapsed, strings.Join(s.failures, "\n"))
		}
		cancel()
		for _, n := range s.nodes {
			n.kill()
		}
		s.tasks.killAll()
	}()
	scenario(s)
	return nil
}
