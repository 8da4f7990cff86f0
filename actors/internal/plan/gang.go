package plan

import (
	"fmt"

	"github.com/muster/muster/messages"
)

const defaultGangRestarts = 10

// IsGang reports whether the step's jobs run together or not at all.
func (s *Step) IsGang() bool { return s.Spec.Gang != nil }

// CandidateOf returns the index in Candidates for a gang's member: 1 for the master, which has rank 0, and 0 for a
// mapper.
func CandidateOf(rank int) int {
	if rank == 0 {
		return 1
	}
	return 0
}

// GangRestarts is how often a gang may recover from lost members.
func (s *Step) GangRestarts() int32 {
	if restarts := s.Spec.Gang.Restarts; restarts != nil {
		return *restarts
	}
	return defaultGangRestarts
}

func (s *Step) compileGang() error {
	spec, gang := s.Spec, s.Spec.Gang
	switch {
	case gang.Size < 1 || gang.Size > messages.MaxGang:
		return s.invalid("gang", "a gang has from 1 to the limit of %d members, not %d", messages.MaxGang, gang.Size)
	case gang.GetAllowedFailures() < 0:
		return s.invalid("gang", "allowed_failures cannot be negative")
	case gang.GetRestarts() < 0 || gang.GetRestarts() > messages.MaxRetries:
		return s.invalid("gang", "restarts must be from 0 to the limit of %d", messages.MaxRetries)
	case len(spec.Candidates) > 0:
		return s.invalid("candidates", "a gang has no candidates; its master can have its own needs and command")
	case spec.MaxParallel > 0 && spec.MaxParallel < gang.Size:
		return s.invalid("max_parallel", "a gang of %d runs all at once, not %d at a time", gang.Size, spec.MaxParallel)
	case spec.MaxFails > 0 || spec.MaxFailsPercent > 0:
		return s.invalid("max_fails", "a gang fails as a whole, so it takes no max_fails")
	case gang.Torchrun && s.IsFunction():
		return s.invalid("gang", "torchrun sets the environment of commands, and a function has none")
	case !s.IsFunction() && spec.Each != nil:
		return s.invalid("each", "a gang takes no items; each member finds its share by RANK and WORLD_SIZE")
	case s.IsFunction() && (spec.Each == nil || s.Jobs != int64(gang.Size)-1 || s.Jobs == 0):
		return s.invalid("each", "a gang of functions needs a list of one item for each of its mappers, and at least one")
	}
	s.Jobs = int64(gang.Size)
	err := s.compileCandidates("gang")
	s.Class += fmt.Sprint("gang", gang.Size, gang.Spread)
	return err
}
