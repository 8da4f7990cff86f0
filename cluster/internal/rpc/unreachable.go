package rpc

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// ErrUnreachable matches every [*Unreachable].
var ErrUnreachable = errors.New("no server reached")

// Unreachable says why each of the addresses that were tried gave no answer.
type Unreachable struct {
	Failures []Failure
}

// Failure is why one address gave no answer.
type Failure struct {
	Address string
	Cause   error
}

func unreachable(address string, cause error) *Unreachable {
	return &Unreachable{[]Failure{{address, cause}}}
}

// Silent is the failure of a server that did not answer in time.
func Silent(address string) *Unreachable {
	return unreachable(address, errors.New("no answer in time"))
}

func (u *Unreachable) Error() string {
	causes := make([]string, len(u.Failures))
	for i, failure := range u.Failures {
		cause := failure.Cause
		if operation, ok := errors.AsType[*net.OpError](cause); ok {
			cause = operation.Err // Unwrap it, so that the address is not printed twice.
		}
		causes[i] = fmt.Sprintf("%s (%v)", failure.Address, cause)
	}
	return fmt.Sprintf("%v at %s", ErrUnreachable, strings.Join(causes, ", "))
}

// Is matches only ErrUnreachable and not the causes, so that the timeout of one try is not mistaken
// for the caller's own.
func (u *Unreachable) Is(target error) bool { return target == ErrUnreachable }
