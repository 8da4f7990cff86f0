package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	bytesize "github.com/docker/go-units"

	"github.com/muster/muster/messages"
)

// A ladder is the rising sizes of memory that a job may be given. A single size that is enforced is a ladder of one rung. A
// job's rung is not kept by its number, but follows from the most memory that the job has run out of. So it still means
// something after the ladder has been changed, and for candidates whose ladders differ.

// compileLadder gives nil for needs whose memory is not enforced.
func (s *Step) compileLadder(needs *messages.Needs) (ladder []int64, field string, err error) {
	switch {
	case len(needs.MemoryLadder) > 0:
		field = "memory"
	case needs.GetEnforceMemory():
		field = "enforce_memory"
	default:
		return nil, "", nil
	}
	ladder = append([]int64{needs.GetMemory()}, needs.MemoryLadder...)
	switch {
	case s.IsFunction():
		err = errors.New("a function shares its worker's process, so its memory cannot be limited; give it one size, which is only set aside")
	case s.IsGang() && len(ladder) > 1:
		err = errors.New("the members of a gang cannot climb a ladder of memory; give one size, which may be enforced")
	case len(ladder) > messages.MaxMemorySizes:
		err = fmt.Errorf("memory has %d sizes, over the limit of %d", len(ladder), messages.MaxMemorySizes)
	case ladder[0] == 0:
		err = errors.New("memory can be enforced only at a size above zero; give one, as in --memory 4G")
	default:
		err = checkRising(ladder)
	}
	return ladder, field, err
}

func checkRising(ladder []int64) error {
	for i, size := range ladder[1:] {
		if size < 0 || size > maxMemory {
			return fmt.Errorf("memory is %d bytes, which no machine has", size)
		}
		if size <= ladder[i] {
			return fmt.Errorf("the sizes of memory must rise, as in 4G,16G, but %s comes after %s", formatSize(size), formatSize(ladder[i]))
		}
	}
	return nil
}

// CanClimb reports whether the need has a size for a job that has run out of this much memory.
func (n *Need) CanClimb(outgrown int64) bool {
	return len(n.Ladder) > 0 && n.Ladder[len(n.Ladder)-1] > outgrown
}

// rungAbove gives the first size that is larger than outgrown, or else the last.
func (n *Need) rungAbove(outgrown int64) int64 {
	at, _ := slices.BinarySearch(n.Ladder, outgrown+1)
	return n.Ladder[min(at, len(n.Ladder)-1)]
}

// Above gives the step as placement sees it for a job that has run out of this much memory. That is a copy with larger needs,
// unless none of them changes.
func (s *Step) Above(outgrown int64) *Step {
	if !slices.ContainsFunc(s.Candidates, func(c Candidate) bool { return len(c.Need.Ladder) > 1 && c.Need.Ladder[0] <= outgrown }) {
		return s
	}
	climbed := *s
	climbed.Candidates = slices.Clone(s.Candidates)
	for i := range climbed.Candidates {
		need := &climbed.Candidates[i].Need
		if len(need.Ladder) > 0 {
			need.Resources = &messages.Resources{MilliCpus: need.Resources.MilliCpus, Memory: need.rungAbove(outgrown), MilliGpus: need.Resources.MilliGpus}
		}
		climbed.Class += fmt.Sprint("rung ", need.Resources.Memory, ";")
	}
	return &climbed
}

// OutOfMemory is the error of a job that has failed because it ran out of memory when it had this much.
func (n *Need) OutOfMemory(had int64) string {
	text := "out of memory with " + formatSize(had)
	if len(n.Ladder) > 1 && !n.CanClimb(had) && slices.Contains(n.Ladder, had) {
		sizes := make([]string, len(n.Ladder))
		for i, size := range n.Ladder {
			sizes[i] = formatSize(size)
		}
		text += ", the last of " + strings.Join(sizes, ",")
	}
	return fmt.Sprintf("%s; give it more, as with --memory %s", text, formatSize(2*had))
}

// formatSize writes a size so that --memory reads it.
func formatSize(bytes int64) string { return bytesize.BytesSize(float64(bytes)) }
