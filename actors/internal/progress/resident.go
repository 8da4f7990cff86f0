package progress

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// failedStartsOnceProven is how often in a row a resident program that has done jobs may fail to start. What stops it then
// is likely to pass, and much work may depend on it.
const failedStartsOnceProven = 10

// noteStart counts the times in a row that a resident program has failed to start with no other worker left to try. If that
// is too often, it makes the result final. A new leader counts from zero.
func (s *step) noteStart(attempt *Attempt, result *wire.Result) *wire.Result {
	if result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED {
		s.failedStarts = 0
	}
	if result.Outcome != messages.Outcome_OUTCOME_FAILED || !attempt.obstructed(result) || !attempt.barsStep(result.Obstacle) {
		return result
	}
	s.failedStarts++
	if !s.cannotStart() {
		return result
	}
	final := proto.CloneOf(result)
	final.Permanent = true
	return final
}

func (s *step) cannotStart() bool {
	if s.record.Counts.Succeeded > 0 {
		return s.failedStarts > max(s.Spec.Retries, failedStartsOnceProven)
	}
	return s.failedStarts > s.Spec.Retries
}

// giveUpOnProgram skips the jobs that wait for a program that cannot start, so that they do not each try.
func (w *Workflow) giveUpOnProgram(s *step) {
	s.failedStarts = 0
	if s.record.Rest == 0 && s.record.Counts.Waiting > 0 {
		s.record.Reason = "its resident program could not start, so the jobs that waited were skipped"
		w.stop(s, skipped)
	}
}
