package report

import (
	"fmt"
	"io"

	"github.com/muster/muster/messages"
)

// Waits writes a table of what steps wait for, and says how many there were.
func Waits(out io.Writer, waits []*messages.Wait) (int, error) {
	return table(out, Each(waits), []string{"STEP", "WAITING", "WHY"}, func(wait *messages.Wait) []string {
		return []string{wait.Step, number(wait.Jobs), wait.Reason}
	})
}

// Impossible describes each step that no known worker could run, as a submit's warnings do.
func Impossible(waits []*messages.Wait) (warnings []string) {
	for _, wait := range waits {
		if wait.Impossible {
			warnings = append(warnings, fmt.Sprintf("step %q %s", wait.Step, wait.Reason))
		}
	}
	return warnings
}
