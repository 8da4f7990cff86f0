package actors

import (
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/reads"
	"github.com/muster/muster/messages"
)

// submitMany answers SubmitMany.
func (l *Leader) submitMany(request *messages.SubmitManyRequest, wait waiter, send func(proto.Message) error) error {
	if len(request.Submits) > messages.MaxSubmits {
		return invalid("%d submits are over the limit of %d for one call", len(request.Submits), messages.MaxSubmits)
	}
	// The submits become one change, which must fit in a commit. No transport has checked the size of a request that
	// comes from this process.
	if size := proto.Size(request); size > messages.MaxRequest {
		return invalid("the submits take %d bytes, over the limit of %d MiB for one request", size, messages.MaxRequest>>20)
	}
	calls, err := l.submitAll(request.Submits, wait)
	if err != nil {
		return err
	}
	response := &messages.SubmitManyResponse{Answers: make([]*messages.SubmitManyResponse_Answer, len(calls))}
	for i, c := range calls {
		switch {
		case c.err == nil:
			response.Answers[i] = &messages.SubmitManyResponse_Answer{Response: c.response.(*messages.SubmitResponse)}
		case messages.CodeOf(c.err) == messages.Refusal_CODE_UNAVAILABLE:
			// This is about the leader and not about one submit, and a client retries only a call that fails as a whole.
			return c.err
		default:
			response.Answers[i] = &messages.SubmitManyResponse_Answer{Refusal: reads.AsRefusal(c.err)}
		}
	}
	return send(response)
}

// submitAll hands over the submits in one message, so that they share a commit. It gives a call
// with the answer to each, or the reason why wait gave up.
func (l *Leader) submitAll(requests []*messages.SubmitRequest, wait waiter) (calls []*call, err error) {
	calls = make([]*call, len(requests))
	valid := make(submits, 0, len(requests))
	for i, request := range requests {
		c, err := l.submitCall(request)
		if err == nil {
			valid = append(valid, c)
		} else {
			c = &call{err: err}
		}
		calls[i] = c
	}
	l.hand(valid, valid...)
	return calls, l.await(wait, valid...)
}
