// Package batching sends the submits that are made at the same time in one call, and likewise the waits for outcomes.
// A call costs far more than a small request in it, and the submits of one call share a commit.
//
// It lies beneath the retries: a batch is one try for each of its callers. So each caller backs off, gives up and is
// refused by itself, just as if it had been alone.
//
// A server that refuses the batch gets the same requests one by one. A batch leaves when the one before it is answered, so
// batches grow with the load and a lone call waits for no timer. Each batch of waits is a stream of its own: one stream to
// which waits are added would have to run both ways, through every follower.
package batching

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

const (
	// maxSubmitBytes is the size above which a submit goes alone, because it would hold up the small ones.
	maxSubmitBytes = 16 << 10
	// maxBatchBytes bounds the submits of one call, and [messages.MaxSubmits] their number.
	maxBatchBytes = 256 << 10
	// refusedPause is how long requests go alone after a batch was refused. The servers may have been upgraded by then.
	refusedPause = 10 * time.Second
)

// errGoAlone tells the callers in a batch to send their own requests.
var errGoAlone = errors.New("the batch was refused")

// Batcher is safe for concurrent use. It needs no closing, because a batch is given up with the last of its callers.
type Batcher struct {
	try rpc.Serve
	// A call of WatchOutcomes asks for the jobs of all its workflows or of none, so each kind of wait has a lane.
	submits, waits, waitsWithJobs lane
	// refused sends all requests alone, and featuresRefused only the submits that use a feature.
	refused, featuresRefused pause
}

// pause lasts for refusedPause. The zero value has never begun.
type pause struct{ began atomic.Pointer[time.Time] }

func (p *pause) begin() { p.began.Store(new(time.Now())) }

func (p *pause) lasts() bool {
	began := p.began.Load()
	return began != nil && time.Since(*began) < refusedPause
}

// New makes a batcher that makes its calls with try.
func New(try rpc.Serve) *Batcher {
	b := &Batcher{try: try}
	b.submits = lane{maxCount: messages.MaxSubmits, send: b.sendSubmits}
	b.waits = lane{maxCount: messages.MaxOutcomes, send: func(f *flight) { b.sendWaits(f, false) }}
	b.waitsWithJobs = lane{maxCount: messages.MaxOutcomes, send: func(f *flight) { b.sendWaits(f, true) }}
	return b
}

// Try makes one try at any request, together with others if it can.
func (b *Batcher) Try(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	if l, t := b.ticketFor(request); t != nil {
		if err := l.carry(ctx, t, receive); !errors.Is(err, errGoAlone) {
			return err
		}
	}
	return b.try(ctx, request, receive)
}

// ticketFor gives no ticket for a request that must go alone.
func (b *Batcher) ticketFor(request proto.Message) (*lane, *ticket) {
	if b.refused.lasts() {
		return nil, nil
	}
	switch request := request.(type) {
	case *messages.SubmitRequest:
		size := proto.Size(request)
		if size > maxSubmitBytes || b.featuresRefused.lasts() && usesFeatures(request) {
			return nil, nil
		}
		// A caller that gives up may change its request while the batch is still being sent.
		return &b.submits, &ticket{submit: proto.CloneOf(request), size: size}
	case *messages.WatchRequest:
		id := request.GetWorkflow().GetId()
		switch {
		case !request.GetOnlyOutcome() || id == 0:
		case request.WithJobs:
			return &b.waitsWithJobs, &ticket{workflow: id}
		default:
			return &b.waits, &ticket{workflow: id}
		}
	}
	return nil, nil
}

// failureOf says what the failure of a whole call means to those in it. A server that does not know the method refuses
// it as invalid, and so does one that passes it on to such a leader. Whatever else is invalid about a call is the fault
// of one request, and sending each alone finds out which.
func (b *Batcher) failureOf(err error) error {
	switch {
	case err == nil:
		return errors.New("the server left a request unanswered")
	case messages.CodeOf(err) == messages.Refusal_CODE_INVALID:
		b.refused.begin()
		return errGoAlone
	}
	return err
}

// failureOfSubmits allows for a server that refuses a whole call because the cluster lacks a feature which one submit
// uses. Sent alone, only that one is refused. The submits that use no feature go on sharing calls.
func (b *Batcher) failureOfSubmits(request *messages.SubmitManyRequest, err error) error {
	code := messages.CodeOf(err)
	mayLackFeature := code == messages.Refusal_CODE_INVALID || code == messages.Refusal_CODE_CONFLICT
	if mayLackFeature && slices.ContainsFunc(request.Submits, usesFeatures) {
		b.featuresRefused.begin()
		return errGoAlone
	}
	return b.failureOf(err)
}

func usesFeatures(request *messages.SubmitRequest) bool {
	return len(feature.UsedByRequest(request)) > 0
}

func (b *Batcher) sendSubmits(f *flight) {
	if len(f.tickets) == 1 {
		b.sendOneSubmit(f)
		return
	}
	request := &messages.SubmitManyRequest{Submits: make([]*messages.SubmitRequest, len(f.tickets))}
	for i, t := range f.tickets {
		request.Submits[i] = t.submit
	}
	var answers []*messages.SubmitManyResponse_Answer
	err := b.try(f.ctx, request, func(response proto.Message) error {
		answers = response.(*messages.SubmitManyResponse).GetAnswers()
		return nil
	})
	if err != nil || len(answers) != len(f.tickets) {
		err = b.failureOfSubmits(request, err)
	}
	for i, t := range f.tickets {
		switch {
		case err != nil:
			t.fail(err)
		case answers[i].GetRefusal() != nil:
			t.fail(answers[i].GetRefusal())
		default:
			t.finish(answers[i].GetResponse())
		}
	}
}

// sendOneSubmit uses the method that every release knows.
func (b *Batcher) sendOneSubmit(f *flight) {
	only := f.tickets[0]
	var response proto.Message
	err := b.try(f.ctx, only.submit, func(received proto.Message) error {
		response = received
		return nil
	})
	if err != nil {
		only.fail(err)
	} else {
		only.finish(response)
	}
}

// sendWaits lasts until every workflow in the batch has ended, but holds up the next batch only until its first answers.
func (b *Batcher) sendWaits(f *flight, withJobs bool) {
	request := &messages.WatchOutcomesRequest{WithJobs: withJobs}
	waiting := make(map[int64][]*ticket, len(f.tickets))
	for _, t := range f.tickets {
		if waiting[t.workflow] == nil {
			request.Workflows = append(request.Workflows, t.workflow)
		}
		waiting[t.workflow] = append(waiting[t.workflow], t)
	}
	err := b.try(f.ctx, request, func(response proto.Message) error {
		for _, answer := range response.(*messages.WatchOutcomesResponse).GetAnswers() {
			if isLast := deliver(answer, waiting[answer.GetWorkflow()]); isLast {
				delete(waiting, answer.GetWorkflow())
			}
		}
		return nil
	})
	if len(waiting) == 0 {
		return
	}
	err = b.failureOf(err)
	for _, tickets := range waiting {
		for _, t := range tickets {
			t.fail(err)
		}
	}
}

// deliver hands an answer to those who wait for its workflow, and reports whether it is their last.
func deliver(answer *messages.WatchOutcomesResponse_Answer, tickets []*ticket) (isLast bool) {
	ended := answer.GetResponse().GetStatus().GetEndedAt() != nil
	isLast = ended || answer.GetRefusal() != nil
	for i, t := range tickets {
		// Each caller owns what it is handed, so only the last can have the original.
		own := answer
		if i < len(tickets)-1 {
			own = proto.CloneOf(answer)
		}
		switch {
		case own.GetRefusal() != nil:
			t.fail(own.GetRefusal())
		case ended:
			t.finish(own.GetResponse())
		default:
			t.begin(own.GetResponse())
		}
	}
	return isLast
}
