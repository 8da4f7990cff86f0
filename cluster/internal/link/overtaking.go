package link

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/messages/wire"
)

// divider splits a frame that is delayed by a slow link into an urgent part and the rest, either of which may be nil.
// It is given the waiting frames in their order, and changes none of them.
//
// Being overtaken is to the actors as if a frame had been lost and then sent again, which they must bear anyway.
type divider[F proto.Message] func(F) (urgent, rest F)

func exists[F proto.Message](frame F) bool { return frame.ProtoReflect().IsValid() }

func (divide divider[F]) all(frames []F) (urgent, rest []F) {
	for _, frame := range frames {
		first, later := divide(frame)
		if exists(first) {
			urgent = append(urgent, first)
		}
		if exists(later) {
			rest = append(rest, later)
		}
	}
	return urgent, rest
}

// divideWorkerFrame is the divider for a worker's frames. It keeps results, checkpoints and map-reduce mail in order,
// and a goodbye behind them.
func divideWorkerFrame(frame *wire.WorkerFrame) (urgent, rest *wire.WorkerFrame) {
	report := frame.GetReport()
	if frame.GetGoodbye() != nil || len(report.GetResults())+len(report.GetCheckpoints()) > 0 || slices.ContainsFunc(report.GetMail(), isOfRound) {
		return nil, frame
	}
	return frame, nil
}

func isOfRound(mail *wire.Mail) bool { return mail.GetKind() != wire.Mail_KIND_ROLL_CALL }

// waitingAttempts holds the attempts whose assignments are delayed. An order about one of them must not overtake it,
// because the worker would ignore the order and then start the attempt.
type waitingAttempts map[uint64]bool

// divide is the divider for the leader's frames. It keeps assignments, the orders about them and map-reduce mail in
// order.
func (waiting waitingAttempts) divide(frame *wire.LeaderFrame) (urgent, rest *wire.LeaderFrame) {
	actions := frame.GetActions()
	if proto.Size(actions) == 0 {
		return frame, nil
	}
	for _, assignment := range actions.Assignments {
		for attempt := range assignment.Attempts() {
			waiting[attempt] = true
		}
	}
	isWaiting := func(attempt uint64) bool { return waiting[attempt] }
	first, later := client.ShallowCopy(actions), &wire.Actions{Assignments: actions.Assignments}
	first.Assignments = nil
	later.Mail, first.Mail = partition(actions.Mail, isOfRound)
	later.Acknowledged, first.Acknowledged = partition(actions.Acknowledged, isWaiting)
	later.Recalls, first.Recalls = partition(actions.Recalls, isWaiting)
	later.Aborts, first.Aborts = partition(actions.Aborts, func(abort *wire.Abort) bool { return waiting[abort.GetAttempt()] })
	return withActions(frame, first), withActions(frame, later)
}

// withActions gives a frame like this one with other actions, or nil if there are none.
func withActions(frame *wire.LeaderFrame, actions *wire.Actions) *wire.LeaderFrame {
	if proto.Size(actions) == 0 {
		return nil
	}
	frame = client.ShallowCopy(frame)
	frame.Body = &wire.LeaderFrame_Actions{Actions: actions}
	return frame
}

func partition[T any](all []T, matches func(T) bool) (matching, others []T) {
	for _, one := range all {
		if matches(one) {
			matching = append(matching, one)
		} else {
			others = append(others, one)
		}
	}
	return matching, others
}
