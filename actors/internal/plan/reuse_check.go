package plan

import (
	"fmt"
	"slices"

	"github.com/muster/muster/messages"
)

// checkMilliCPUs is the most that a check needs. It may have to hash files, which keeps one core busy.
const checkMilliCPUs = 1000

// mayBeReused reports whether a worker may find that a job of the step need not run.
func (s *Step) mayBeReused() bool { return len(s.Spec.Outputs) > 0 && s.Files.MustRun == "" }

// NextCommand gives the first candidate after this one whose command no earlier candidate has. If there is none, it
// gives the number of candidates. The candidates of a staged step all differ, since reuse compares them too.
func (s *Step) NextCommand(candidate int32) int32 {
	if s.IsStaged() {
		return candidate + 1
	}
	for next := int(candidate) + 1; next < len(s.Candidates); next++ {
		same := func(earlier Candidate) bool { return slices.Equal(earlier.Typed, s.Candidates[next].Typed) }
		if !slices.ContainsFunc(s.Candidates[:next], same) {
			return int32(next)
		}
	}
	return int32(len(s.Candidates))
}

// planReuseCheck sets Check if placing a job as it is would delay its reuse, or leave that to chance. That is so if it
// needs more than a core, if it has a limit or a rate, or if any of several commands may have made its outputs.
func (s *Step) planReuseCheck() {
	if !s.mayBeReused() {
		return
	}
	severalCommands := int(s.NextCommand(0)) < len(s.Candidates)
	if !severalCommands && !s.IsLimited() && !slices.ContainsFunc(s.Candidates, isHeavy) {
		return
	}
	// Of the settings, max_parallel, limits and rates are left out because they guard what the command uses, and the
	// estimate because it is the command's.
	spec := &messages.Step{Priority: s.Spec.Priority, Exclusive: s.Spec.Exclusive}
	s.Check = &Step{Spec: spec, Number: s.Number, Name: s.Name, Path: s.Path, Class: "check ", CheckOf: s}
	for _, candidate := range s.Candidates {
		// The labels stay, because they may be all that says which workers have the files.
		need := candidate.Need
		need.Resources = &messages.Resources{MilliCpus: min(need.Resources.MilliCpus, checkMilliCPUs)}
		need.FewerCPUs = true
		need.Ladder = nil
		need.Time = 0
		s.Check.Candidates = append(s.Check.Candidates, Candidate{Need: need})
		s.Check.Class += fmt.Sprintf("%d %q %q;", need.Resources.MilliCpus, need.Where, need.Features)
	}
}

func isHeavy(candidate Candidate) bool {
	r := candidate.Need.Resources
	return r.MilliCpus > checkMilliCPUs || r.Memory > 0 || r.MilliGpus > 0
}
