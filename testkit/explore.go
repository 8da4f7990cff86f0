package testkit

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/muster/muster/testkit/internal/stock"
)

const (
	seedVariable   = "MUSTER_SEED"
	faultsVariable = "MUSTER_ONLY_FAULTS"
)

// TB is the part of [testing.TB] that the testkit uses.
type TB interface {
	Helper()
	Name() string
	Fatal(args ...any)
}

// Explore is [Check] without virtual time for Go's own timers: only the testkit's clock is virtual, and futures,
// time.Sleep and the like go by real time. If it sees them used, it logs a line that says so.
func Explore(t TB, seeds int, scenario func(sim *Sim)) {
	t.Helper()
	explore(t, seeds, (&trials{scenario: thenFinish(scenario)}).runPlain)
}

// Run runs a scenario once, on the clock of [Explore]. Muster's promises are checked at every step, but work may be left
// unfinished. The error of a run that fails holds its trace. To make that report, the scenario is run again.
func Run(seed uint64, scenario func(sim *Sim)) error {
	only, err := faultsToKeep()
	if err != nil {
		return err
	}
	run := (&trials{scenario: scenario}).runPlain
	r := run(trial{seed: seed, only: only})
	if r.realTime != "" {
		log.Print(r.realTimeAdvice())
	}
	if r.failure == "" {
		return nil
	}
	return errors.New(report(r, run, nil))
}

func explore(t TB, seeds int, run func(trial) *result) {
	t.Helper()
	first, last, errSeeds := seedsToRun(seeds)
	only, errFaults := faultsToKeep()
	if err := errors.Join(errSeeds, errFaults); err != nil {
		t.Fatal(err.Error())
		return
	}
	logger, canLog := t.(interface{ Log(args ...any) })
	// All seeds keep their steps in the same memory.
	var room []keptStep
	for seed := first; seed <= last; seed++ {
		r := run(trial{seed: seed, only: only, room: room})
		if r.realTime != "" && canLog {
			logger.Log(r.realTimeAdvice())
			canLog = false
		}
		if r.failure != "" {
			t.Fatal(report(r, run, t))
			return
		}
		room = r.trace.first[:0]
	}
}

func thenFinish(scenario func(*Sim)) func(*Sim) {
	return func(sim *Sim) {
		scenario(sim)
		sim.enter()
		for _, pool := range sim.pools {
			pool.finish()
		}
	}
}

func seedsToRun(seeds int) (first, last uint64, err error) {
	text := os.Getenv(seedVariable)
	if text == "" {
		return 1, uint64(max(seeds, 1)), nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(from, 10, 63)
	last, errLast := strconv.ParseUint(to, 10, 63)
	if errFirst != nil || errLast != nil || last < first {
		return 0, 0, fmt.Errorf("%s is %q; it must be a seed, such as 17, or a range, such as 1-1000", seedVariable, text)
	}
	return first, last, nil
}

// faultsToKeep gives nil if all are to be kept.
func faultsToKeep() ([]int, error) {
	text := os.Getenv(faultsVariable)
	switch text {
	case "":
		return nil, nil
	case "none":
		return []int{}, nil
	}
	var numbers []int
	for word := range strings.SplitSeq(text, ",") {
		number, err := strconv.Atoi(word)
		if err != nil || number < 1 {
			return nil, fmt.Errorf("%s is %q; it must list the numbers of faults, such as 3,12, or be none", faultsVariable, text)
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

// trial says which run of a scenario to make.
type trial struct {
	seed uint64
	// only, unless it is nil, lists the faults of Chaos that may strike.
	only []int
	// room is memory for the steps that the trace keeps.
	room []keptStep
}

// variables gives the settings of the environment that ask for this trial.
func (t trial) variables() string {
	seed := fmt.Sprintf("%s=%d", seedVariable, t.seed)
	if t.only == nil {
		return seed
	}
	words := []string{}
	for _, number := range t.only {
		words = append(words, strconv.Itoa(number))
	}
	return fmt.Sprintf("%s %s=%s", seed, faultsVariable, cmp.Or(strings.Join(words, ","), "none"))
}

func runPattern(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(part), "'", ".") + "$"
	}
	return strings.Join(parts, "/")
}

// trials makes runs of one scenario, which share nothing.
type trials struct {
	scenario func(*Sim)
	systems  stock.Systems
}

// runPlain makes a run on the calling goroutine.
func (ts *trials) runPlain(t trial) *result {
	s := newSim(ts.systems.New(), t)
	defer s.close()
	return s.resultOf(t, func() { ts.scenario(s) })
}

// resultOf calls play, which ends when the scenario has ended or failed.
func (s *Sim) resultOf(t trial, play func()) (r *result) {
	defer func() {
		if reason := recover(); reason != nil && reason != (stopRun{}) {
			s.Errorf("panic: %v\n%s", reason, debug.Stack())
		}
		s.takeStrays()
		r = &result{
			trial: t, failure: strings.Join(s.failures, "\n"), at: s.clock.elapsed, trace: s.trace, faults: s.chaos.struck, realTime: s.realTime,
		}
	}()
	play()
	return nil
}
