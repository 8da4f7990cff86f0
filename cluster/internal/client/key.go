package client

import (
	"crypto/rand"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// NewKey makes an idempotency key that nobody has used. It starts with the time, because the state file takes keys that
// come in order many times faster than scattered ones. The rest is 80 random bits, so a wrong clock does no harm.
func NewKey() string {
	return strconv.FormatInt(time.Now().UnixMicro(), 32) + rand.Text()[:16]
}

// keyed gives a submit that has no idempotency key a new one, so that sending it twice makes one workflow.
func keyed(request proto.Message) proto.Message {
	switch request := request.(type) {
	case *messages.SubmitRequest:
		return withKey(request)
	case *messages.SubmitWithFeaturesRequest:
		if request.GetSubmit() != nil {
			request = ShallowCopy(request)
			request.Submit = withKey(request.Submit)
		}
		return request
	case *messages.SubmitManyRequest:
		submits := make([]*messages.SubmitRequest, len(request.Submits))
		for i, submit := range request.Submits {
			submits[i] = withKey(submit)
		}
		request = ShallowCopy(request)
		request.Submits = submits
		return request
	}
	return request
}

func withKey(submit *messages.SubmitRequest) *messages.SubmitRequest {
	if submit.GetKey() == "" {
		submit = ShallowCopy(submit)
		submit.Key = NewKey()
	}
	return submit
}
