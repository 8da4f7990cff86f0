package messages

import "strings"

// Word is the state as users read it: "running".
func (s State) Word() string { return word(s.String(), "STATE_") }

// Word is the outcome as users read it: "timed_out".
func (o Outcome) Word() string { return word(o.String(), "OUTCOME_") }

// Word is the state as users read it: "idle".
func (s WorkerState) Word() string { return word(s.String(), "WORKER_STATE_") }

func word(name, prefix string) string { return strings.ToLower(strings.TrimPrefix(name, prefix)) }

// Final reports whether nothing more happens in this state, short of a retry.
func (s State) Final() bool { return s >= State_STATE_SUCCEEDED }

// Total is the number of jobs in all states.
func (c *Counts) Total() int64 {
	return c.GetWaiting() + c.GetRunning() + c.GetSucceeded() + c.GetFailed() + c.GetCancelled() + c.GetSkipped()
}
