package sshpool

import (
	"slices"
	"strings"
	"time"
)

const (
	firstPause   = time.Second
	longestPause = time.Minute
	// steady is how long a worker must have stayed for the next failure to count as a first one.
	steady = time.Minute
)

// history is what is remembered of the tries at one host.
type history struct {
	failures int
	// said holds the reasons that the user has been given since the host last joined.
	said      []string
	hasJoined bool
}

// join reports whether the user was last told that the host is away.
func (h *history) join() (wasAway bool) {
	wasAway = len(h.said) > 0
	h.said = nil
	h.hasJoined = true
	return wasAway
}

// pause counts a failure that came after the worker had stayed for so long, and gives the time until the next try. A luck
// from 0 to 1 keeps hosts that dropped together from all calling on one jump host at once.
func (h *history) pause(stayed time.Duration, luck float64) time.Duration {
	if stayed >= steady {
		h.failures = 0
	}
	full := min(firstPause<<min(h.failures, 10), longestPause)
	h.failures++
	return full - time.Duration(luck*float64(full)/4)
}

// isNews reports whether a reason is worth saying. Only a few are, since some differ each time.
func (h *history) isNews(reason string) bool {
	const mostReasons = 5
	if slices.Contains(h.said, reason) || len(h.said) == mostReasons {
		return false
	}
	h.said = append(h.said, reason)
	return true
}

// refusal is a failure that trying again would not mend.
type refusal struct{ error }

// needsPerson reports whether ssh failed for want of a password or of trust in the host's key.
func needsPerson(reason string) bool {
	return strings.Contains(reason, "Permission denied (") || strings.Contains(reason, "Host key verification failed")
}

// reasonIn picks the line of ssh's standard error that says why it ended. That is the last, apart from those that only
// follow from the failure of a jump host.
func reasonIn(stderr string) string {
	var reason string
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		follows := strings.Contains(line, "by UNKNOWN port") || strings.HasPrefix(line, "kex_exchange_identification") ||
			strings.HasPrefix(line, "stdio forwarding failed")
		if line != "" && (reason == "" || !follows) {
			reason = line
		}
	}
	return strings.TrimSuffix(strings.TrimPrefix(reason, "ssh: "), ".")
}
