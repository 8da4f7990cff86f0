package timeline

import (
	"fmt"
	"strings"

	"github.com/muster/muster/messages"
)

// look is how an outcome is drawn. Its value is the class that styles it.
type look string

const (
	lost        look = "lost"
	outOfMemory look = "out-of-memory"
	failed      look = "failed"
	stopped     look = "stopped"
	running     look = "running"
	succeeded   look = "succeeded"
)

// looks starts with those that most need to be seen.
var looks = []look{lost, failed, outOfMemory, stopped, running, succeeded}

func lookOf(outcome messages.Outcome) look {
	switch outcome {
	case messages.Outcome_OUTCOME_SUCCEEDED:
		return succeeded
	case messages.Outcome_OUTCOME_RUNNING:
		return running
	case messages.Outcome_OUTCOME_LOST:
		return lost
	case messages.Outcome_OUTCOME_FAILED, messages.Outcome_OUTCOME_TIMED_OUT:
		return failed
	case messages.Outcome_OUTCOME_OUT_OF_MEMORY:
		// It differs from a failure because the job often goes on, with more memory.
		return outOfMemory
	}
	return stopped
}

func (l look) words() string { return strings.ReplaceAll(string(l), "-", " ") }

// marked reports whether the ends of such attempts are flagged.
func (l look) marked() bool { return l == lost || l == failed || l == outOfMemory }

// shape gives the path of the look's mark around a point. Its form alone tells it from the others.
func (l look) shape(x, y float64) string {
	switch l {
	case lost:
		return fmt.Sprintf("M%.0f %.0fl3-3 3 3 2-2-3-3 3-3-2-2-3 3-3-3-2 2 3 3-3 3z", x-3, y+5)
	case outOfMemory:
		return fmt.Sprintf("M%.0f %.0fl5-5 5 5-5 5z", x-5, y)
	}
	return fmt.Sprintf("M%.0f %.0fh10l-5-9z", x-5, y+4)
}
