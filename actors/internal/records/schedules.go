package records

import "github.com/muster/muster/messages"

// DecodeSchedule reads a schedule's status. With an error it gives that of a paused schedule with no definition, so that
// a damaged one can still be listed, replaced and removed.
func DecodeSchedule(key, value []byte) (*messages.ScheduleStatus, error) {
	name := string(key[len(Schedules()):])
	status, err := Decode[messages.ScheduleStatus](key, value)
	if err == nil && status.Schedule.GetName() != name {
		err = Damaged(key, "it does not hold its own name")
	}
	if err != nil {
		return &messages.ScheduleStatus{Schedule: &messages.Schedule{Name: name}, Summary: err.Error(), Paused: true}, err
	}
	return status, nil
}
