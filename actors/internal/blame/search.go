package blame

import (
	"slices"
	"time"
)

const (
	// trialTime is how long the actors must run without a panic to clear the workflows on trial.
	trialTime = 5 * time.Second
	// maxIdlePanics is how many panics with no workflow on trial show that none is the cause.
	maxIdlePanics = 10
)

// Trial is one build in which only some workflows have new jobs placed. The jobs that run go on.
type Trial struct{ tried []int64 }

// HoldsBack reports whether the trial keeps a workflow's jobs from being placed. A nil Trial holds
// nothing back.
func (t *Trial) HoldsBack(workflow int64) bool {
	if t == nil {
		return false
	}
	_, tried := slices.BinarySearch(t.tried, workflow)
	return !tried
}

// search is a binary search for the workflow that causes a panic: each trial halves the suspects. The
// first trial runs none of them, so that a panic that happens whatever runs is not blamed on a
// workflow.
type search struct {
	// suspects is sorted, and the first onTrial of them are in the present trial.
	suspects   []int64
	onTrial    int
	idlePanics int
	began      time.Time
}

func (s *search) begin(now time.Time, live []int64) *Trial {
	s.began = now
	if s.onTrial == 0 {
		s.suspects = slices.Sorted(slices.Values(live))
	}
	return &Trial{s.suspects[:s.onTrial]}
}

// notePanic records a panic during the current trial. It returns the workflow that was on trial if
// there was exactly one, and otherwise zero.
func (s *search) notePanic() (suspect int64) {
	switch s.onTrial {
	case 0:
		s.idlePanics++
	case 1:
		return s.suspects[0]
	default:
		s.narrow(s.suspects[:s.onTrial])
	}
	return 0
}

// notePass clears the workflows of a trial that had no panic, and reports whether any suspect is
// left.
func (s *search) notePass() bool {
	s.narrow(s.suspects[s.onTrial:])
	return len(s.suspects) > 0
}

func (s *search) narrow(suspects []int64) {
	s.suspects = suspects
	s.onTrial = (len(suspects) + 1) / 2
}

func (s *search) hopeless() bool { return s.idlePanics >= maxIdlePanics }
