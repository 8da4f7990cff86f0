package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// This file counts what really happens in random work, so that an edit cannot leave a feature out of it unnoticed.

// sight is something that can be seen to happen in a seed.
type sight int

const (
	sawFollower sight = iota
	sawGang
	sawOutputs
	sawReuse
	sawChangedInput
	sawKeptByUpdate
	sawStaged
	sawStagedReuse
	sawStagedChangedInput
	sawLargeInput
	sawDelayed
	sawBackoff
	sawScheduled
	sawStagedSchedule
	sawLimited
	sawRated
	sawHeldByLimit
	sawParentGoOn
	sawPause
	sawChangedSettings
	sawJobsCancelled
	sawJobsRetried
	sawClimb
	sawTimeLimit
	sawResident
	sawStagedResident
	sawResidentReuse
	sawLoss
	sawDemand
	sawWhy
	sawTogether
	sights
)

var sightNames = [sights]string{
	sawFollower: "a job that follows another ran", sawGang: "a gang's member ran", sawOutputs: "a job with outputs ran in place",
	sawReuse: "a job was reused in place", sawChangedInput: "a job ran again in place for a changed input", sawKeptByUpdate: "an update kept a job",
	sawStaged: "a staged job ran", sawStagedReuse: "a staged job was reused", sawStagedChangedInput: "a staged job ran again for a changed input",
	sawLargeInput: "a staged job was given a large file", sawDelayed: "a job of a delayed workflow ran", sawBackoff: "a failed job had a retry delay",
	sawScheduled: "a schedule's job ran", sawStagedSchedule: "a staged schedule's job ran", sawLimited: "a job ran under a limit",
	sawRated: "a job ran under a rate", sawHeldByLimit: "a job was seen to wait for a key",
	sawParentGoOn: "a parent went on after its children", sawPause: "a live workflow was paused", sawChangedSettings: "a job ran with changed settings",
	sawJobsCancelled: "some jobs were cancelled", sawJobsRetried: "some jobs were retried", sawClimb: "a job climbed its ladder of memory",
	sawTimeLimit: "a job ran on a worker with a time limit", sawResident: "a resident program took a further job",
	sawStagedResident: "a staged resident job ran", sawResidentReuse: "a resident job was reused", sawLoss: "an attempt was lost",
	sawDemand: "a demand was read", sawWhy: "a reason for waiting was read", sawTogether: "seven or more of the features met",
}

// features groups the sights that show each of the features which a mix can bring together.
var features = [][]sight{
	{sawFollower, sawOutputs, sawKeptByUpdate}, {sawStaged}, {sawDelayed, sawBackoff}, {sawScheduled}, {sawLimited, sawRated}, {sawParentGoOn},
	{sawPause, sawChangedSettings, sawJobsCancelled, sawJobsRetried}, {sawClimb}, {sawTimeLimit}, {sawResident, sawStagedResident},
}

// seen is what has happened in one seed.
type seen [sights]bool

func (s *seen) note(what sight) { s[what] = true }

func (s *seen) noteIf(happened bool, what sight) { s[what] = s[what] || happened }

func (s *seen) featuresMet() (count int) {
	for _, shownBy := range features {
		if slices.ContainsFunc(shownBy, func(what sight) bool { return s[what] }) {
			count++
		}
	}
	return count
}

func stepNamed(w *messages.Workflow, name string) *messages.Step {
	for _, step := range w.GetSteps() {
		if step.Name == name {
			return step
		}
	}
	return nil
}

// noteCommand is called as a command starts. The workflow is nil unless the scene has submitted it, and has had the answer.
func (s *seen) noteCommand(c testkit.Command, w *messages.Workflow) {
	s.noteIf(c.Program > 0 && !c.StartsProgram, sawResident)
	s.noteIf(c.Step == "scheduled", sawScheduled)
	s.noteIf(c.Step == "scheduled" && len(c.Inputs) > 0, sawStagedSchedule)
	step := stepNamed(w, c.Step)
	if step == nil {
		return
	}
	s.noteIf(len(step.Each.GetFollow()) > 0, sawFollower)
	s.noteIf(step.Gang != nil, sawGang)
	s.noteIf(!w.Stage && len(c.Outputs) > 0, sawOutputs)
	s.noteIf(w.Stage, sawStaged)
	s.noteIf(w.Stage && c.Program > 0, sawStagedResident)
	s.noteIf(w.Stage && slices.Contains(c.Inputs, "model"), sawLargeInput)
	s.noteIf(w.StartIn.AsDuration() > 0, sawDelayed)
	s.noteIf(len(step.Limits) > 0, sawLimited)
	s.noteIf(len(step.Rates) > 0, sawRated)
	s.noteIf(slices.ContainsFunc(c.Env, func(entry string) bool { return strings.HasPrefix(entry, "KNOB=") }), sawChangedSettings)
}

// noteAttempt is called as an attempt's placement or outcome is committed.
func (s *seen) noteAttempt(event *messages.JobEvent, w *messages.Workflow) {
	attempt := event.Attempt
	s.noteIf(attempt.Outcome == messages.Outcome_OUTCOME_LOST, sawLoss)
	s.noteIf(event.Step == "parentOfNaps" && event.State == succeeded, sawParentGoOn)
	step := stepNamed(w, event.Step)
	if step == nil {
		return
	}
	inputChanged := attempt.Why == "input changed"
	s.noteIf(!w.Stage && attempt.Reused, sawReuse)
	s.noteIf(!w.Stage && inputChanged, sawChangedInput)
	s.noteIf(w.Stage && attempt.Reused, sawStagedReuse)
	s.noteIf(w.Stage && inputChanged, sawStagedChangedInput)
	s.noteIf(step.Resident && attempt.Reused, sawResidentReuse)
	goesAgain := event.State == waiting
	s.noteIf(goesAgain && attempt.Outcome == messages.Outcome_OUTCOME_FAILED && step.RetryDelay != nil, sawBackoff)
	s.noteIf(goesAgain && attempt.Outcome == messages.Outcome_OUTCOME_OUT_OF_MEMORY && len(step.Needs.GetMemoryLadder()) > 0, sawClimb)
}

// census counts the seeds in which each thing was seen.
type census struct {
	sync.Mutex
	seeds  int
	counts [sights]int
}

func (c *census) add(s seen) {
	s.noteIf(s.featuresMet() >= 7, sawTogether)
	c.Lock()
	defer c.Unlock()
	c.seeds++
	for what, happened := range s {
		if happened {
			c.counts[what]++
		}
	}
}

func (c *census) String() string {
	var out strings.Builder
	for what, count := range c.counts {
		fmt.Fprintf(&out, "\n%5.1f%%  %s", 100*float64(count)/float64(c.seeds), sightNames[what])
	}
	return fmt.Sprintf("of %d seeds:%s", c.seeds, &out)
}

func (c *census) demandAll(t *testing.T) {
	for what, count := range c.counts {
		assert.NotZero(t, count, "in none of %d seeds was it seen that %s", c.seeds, sightNames[what])
	}
}
