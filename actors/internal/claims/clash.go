package claims

import (
	"fmt"

	"github.com/muster/muster/actors/internal/jobfiles"
)

type clashKind uint8

const (
	noClash clashKind = iota
	samePath
	insideTheirs
	holdsTheirs
)

// A party is a job, and its output if that is known.
type party struct {
	job    *jobfiles.Job
	output string
}

func (p party) itsOutput() string {
	if p.output == "" {
		return "an output of " + p.job.String()
	}
	return fmt.Sprintf("the output %q of %s", p.output, p.job)
}

// A clash is two jobs that would write to one place.
type clash struct {
	kind         clashKind
	mine, theirs party
	// workflow is the other job's, if that is not the same.
	workflow int64
}

func (c clash) Error() string {
	var fact, advice string
	switch c.kind {
	case samePath:
		fact = fmt.Sprintf("%s is also that of %s", c.mine.itsOutput(), c.theirs.job)
		advice = "give each job a path of its own"
		if c.mine.job.Step == c.theirs.job.Step {
			advice = "put a placeholder in the path that tells them apart, or remove the repeated item"
		}
	case insideTheirs:
		fact = fmt.Sprintf("%s is inside %s", c.mine.itsOutput(), c.theirs.itsOutput())
		advice = "a folder that is an output belongs to one job, so put the other output elsewhere"
	default:
		fact = fmt.Sprintf("%s holds %s", c.mine.itsOutput(), c.theirs.itsOutput())
		advice = "a folder that is an output belongs to one job, so put the other output elsewhere"
	}
	if c.workflow != 0 {
		return fmt.Sprintf("%s in workflow %d, which has not ended; wait for it, or cancel it", fact, c.workflow)
	}
	return fact + "; " + advice
}

func errUnordered(reader *jobfiles.Job, input string, maker party) error {
	advice := fmt.Sprintf("follow step %q or name it in after, or write to another path", maker.job.Step.Name)
	if reader.Step == maker.job.Step {
		advice = "write to another path"
	}
	return fmt.Errorf("%s is or holds the input %q of %s, which does not wait for it; %s", maker.itsOutput(), input, reader, advice)
}
