package dashboard

import (
	"testing"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestAWorkflowThatNoWorkerFitsIsStuckAndHasNoTimeLeft(t *testing.T) {
	s := newSimulated(t, testkit.Workers(2), testkit.JobsTake(time.Second))
	s.submit("train",
		&messages.Step{Name: "prepare", Run: []string{"prepare"}, Each: upTo(12)},
		&messages.Step{Name: "fit", Run: []string{"fit"}, After: []string{"prepare"}, Needs: &messages.Needs{Gpus: new(1.0)}})
	b := s.open("workflows")
	b.refreshes()
	s.advance(7 * time.Second)
	b.sees(".tally", "12 of 13")
	b.sees("td .badge", "stuck")
	b.sees(".obstacle", "Step fit needs 1 gpu")
	b.lacks("main", "~")

	b.clicks("a.subject", "train")
	b.sees(".heading .badge", "stuck")
	b.sees(".figure", "Time left–")

	s.within(func(_ *testkit.Sim, pool *testkit.Pool) { pool.AddWorker(testkit.Machine{GPUs: 1}) })
	s.advance(500 * time.Millisecond)
	b.sees(".heading .badge", "running")
}

func TestAWorkflowWhoseWorkersHaveGoneLosesItsTimeLeft(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1), testkit.JobsTake(time.Second))
	s.submit("", &messages.Step{Name: "a", Run: []string{"a"}, Each: upTo(100)})
	b := s.open("workflows")
	b.refreshes()
	s.advance(10 * time.Second)
	b.sees("td", "~ 1 min")

	s.onWorker(0, (*testkit.Worker).Crash)
	b.refreshes()
	s.advance(20 * time.Second)
	b.sees("td .badge", "waiting")
	b.sees(".obstacle", "1 offline")
	b.lacks("main", "~")
}
