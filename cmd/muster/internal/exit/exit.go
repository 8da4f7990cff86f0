// Package exit maps errors to the exit statuses that scripts rely on.
package exit

import (
	"errors"
	"fmt"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// Status is an exit status. As an error it ends the program with no message.
type Status int

// The exit statuses.
const (
	Success     Status = 0
	Failure     Status = 1
	Usage       Status = 2
	Cancelled   Status = 3
	Unreachable Status = 4
	TimedOut    Status = 124
	Interrupted Status = 130
)

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Wrap gives an error that reads as err and ends the program with this status, or nil if err is nil.
func (s Status) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &statusError{s, err}
}

// Errorf is [fmt.Errorf] for an error that ends the program with this status.
func (s Status) Errorf(format string, args ...any) error { return s.Wrap(fmt.Errorf(format, args...)) }

type statusError struct {
	status Status
	cause  error
}

func (e *statusError) Error() string   { return e.cause.Error() }
func (e *statusError) Unwrap() []error { return []error{e.status, e.cause} }

// Of gives the status for an error: the outermost that it carries, else the one that suits its refusal.
func Of(err error) Status {
	if err == nil {
		return Success
	}
	if status, ok := errors.AsType[Status](err); ok {
		return status
	}
	if errors.Is(err, cluster.ErrUnreachable) {
		return Unreachable
	}
	switch messages.CodeOf(err) {
	case messages.Refusal_CODE_INVALID, messages.Refusal_CODE_NOT_FOUND, messages.Refusal_CODE_FORGOTTEN:
		return Usage
	}
	return Failure
}

// ForState gives the silent error that reports how a workflow ended, or nil if it succeeded.
func ForState(state messages.State) error {
	switch state {
	case messages.State_STATE_SUCCEEDED:
		return nil
	case messages.State_STATE_CANCELLED:
		return Cancelled
	}
	return Failure
}
