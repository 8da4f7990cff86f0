package cluster

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/messages"
)

// Delay starts no job of a workflow until this long after its submit, by the leader's clock. Zero or less is no delay.
// The wait is durable, and takes no slot and no goroutine.
func Delay(d time.Duration) Option {
	return Option{name: "Delay", workflow: func(r *messages.SubmitRequest) {
		r.Workflow.StartIn = nil
		if d > 0 {
			r.Workflow.StartIn = durationpb.New(d)
		}
	}}
}

// NotBefore is [Delay] until a point in time. A time that has passed, or the zero time, is no delay. With both options the
// later start applies.
//
// The time is part of what a [Key] stands for. So where a submit may be repeated, give a time that is the same each time,
// and use Delay for one that is relative to now.
func NotBefore(t time.Time) Option {
	return Option{name: "NotBefore", workflow: func(r *messages.SubmitRequest) {
		r.Workflow.StartAt = nil
		if !t.IsZero() {
			r.Workflow.StartAt = timestamppb.New(t)
		}
	}}
}
