package rpc

import (
	"context"
	"errors"
	"io"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// maxRefusal is about the most bytes in the message of a refusal, which may quote a request.
const maxRefusal = 4 * messages.MaxReason

// ToWire turns an error into one with a Connect code, and a refusal also into its detail.
func ToWire(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if wire, ok := errors.AsType[*connect.Error](err); ok {
		return wire
	}
	refusal, ok := errors.AsType[*messages.Refusal](err)
	if !ok {
		refusal = &messages.Refusal{}
	}
	refusal = proto.CloneOf(refusal)
	refusal.Message = err.Error()
	if len(refusal.Message) > maxRefusal {
		refusal.Message = refusal.Message[:maxRefusal/2] + "..." + refusal.Message[len(refusal.Message)-maxRefusal/2:]
	}
	return withDetail(wireCode(refusal.GetCode()), refusal)
}

func withDetail(code connect.Code, refusal *messages.Refusal) *connect.Error {
	// A gRPC status must be UTF-8. The detail keeps the exact bytes.
	wire := connect.NewError(code, errors.New(mendText(refusal.GetMessage())))
	if detail, err := connect.NewErrorDetail(refusal); err == nil {
		wire.AddDetail(detail)
	}
	return wire
}

func wireCode(code messages.Refusal_Code) connect.Code {
	switch code {
	case messages.Refusal_CODE_INVALID:
		return connect.CodeInvalidArgument
	case messages.Refusal_CODE_NOT_FOUND, messages.Refusal_CODE_FORGOTTEN:
		return connect.CodeNotFound
	case messages.Refusal_CODE_CONFLICT:
		return connect.CodeFailedPrecondition
	case messages.Refusal_CODE_UNAVAILABLE:
		return connect.CodeUnavailable
	case messages.Refusal_CODE_DENIED:
		return connect.CodePermissionDenied
	case messages.Refusal_CODE_DATA_LOSS:
		return connect.CodeDataLoss
	default:
		return connect.CodeInternal
	}
}

// FromWire turns the error of a call to address into the server's [*messages.Refusal], or else an [*Unreachable].
func FromWire(address string, err error) error {
	if err == nil {
		return nil
	}
	wire, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return unreachable(address, err)
	}
	for _, detail := range wire.Details() {
		if value, err := detail.Value(); err == nil {
			if refusal, ok := value.(*messages.Refusal); ok {
				return refusal
			}
		}
	}
	switch code := wire.Code(); {
	case code == connect.CodeUnimplemented:
		return messages.Refuse(messages.Refusal_CODE_INVALID, "the server at %s does not know this request; upgrade it", address)
	case connect.IsWireError(err) && (code == connect.CodeInvalidArgument || code == connect.CodeResourceExhausted):
		return messages.Refuse(messages.Refusal_CODE_INVALID, "%s", wire.Message())
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the connection was lost")
	} else if cause := wire.Unwrap(); cause != nil {
		err = cause
	}
	return unreachable(address, err)
}
