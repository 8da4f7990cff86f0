package records

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Delayed sums up the jobs of a step that wait out a retry delay or a snooze.
type Delayed struct {
	Jobs int64
	// FirstUnixNano is when the first of them is due, and Snoozed says that this one has not failed but snoozed.
	FirstUnixNano int64
	Snoozed       bool
}

// Delayed reads the step's open jobs to find those that are delayed.
func (s *StepJobs) Delayed() (delayed Delayed, err error) {
	var brief wire.BriefJobRecord
	var first int64
	s.view.Scan(s.openKey(1), s.openKey(noIndex), func(key, value []byte) bool {
		if isRun(key) {
			return true
		}
		if cause := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(value, &brief); cause != nil {
			err = Damaged(key, cause.Error())
			return false
		}
		if brief.DueUnixNano == 0 || brief.State != messages.State_STATE_WAITING {
			return true
		}
		delayed.Jobs++
		if first == 0 || brief.DueUnixNano < delayed.FirstUnixNano {
			first, delayed.FirstUnixNano = JobOf(key).Index, brief.DueUnixNano
		}
		return true
	})
	if err != nil || first == 0 {
		return delayed, err
	}
	record, err := Get[wire.JobRecord](s.view, s.openKey(first))
	if attempts := record.GetAttempts(); len(attempts) > 0 {
		delayed.Snoozed = attempts[len(attempts)-1].Outcome == messages.Outcome_OUTCOME_SNOOZED
	}
	return delayed, err
}
