package report

import "github.com/muster/muster/messages"

// closedPipeStatus is how a shell reports a program that SIGPIPE ended.
const closedPipeStatus = 141

// explainClosedPipe gives lines for an attempt that a closed pipe ended, which leaves no message of its own.
func explainClosedPipe(attempt *messages.Attempt) []string {
	if attempt.GetExitCode() != closedPipeStatus {
		return nil
	}
	return []string{
		"    141 is SIGPIPE: a program wrote to a pipe that its reader, such as head or grep -q, had closed, which pipefail counts as a failure",
		"    if the reader was meant to stop early, write head < <(COMMAND) in place of COMMAND | head",
	}
}
