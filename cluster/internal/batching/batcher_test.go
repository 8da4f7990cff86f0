package batching

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/messages"
)

// bench is a batcher whose calls the test answers by hand, in virtual time.
type bench struct {
	*testing.T
	batcher *Batcher
	calls   chan *serverCall
}

type serverCall struct {
	ctx     context.Context
	request proto.Message
	send    func(proto.Message) error
	end     chan error
}

// clientCall is what one caller has been told so far.
type clientCall struct {
	responses chan proto.Message
	ended     chan error
	giveUp    context.CancelFunc
}

func run(t *testing.T, test func(b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, calls: make(chan *serverCall, 100)}
		b.batcher = New(func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
			c := &serverCall{ctx, request, send, make(chan error, 1)}
			b.calls <- c
			select {
			case err := <-c.end:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		test(b)
	})
}

func (b *bench) start(request proto.Message) *clientCall {
	ctx, cancel := context.WithCancel(b.Context())
	c := &clientCall{make(chan proto.Message, 2), make(chan error, 1), cancel}
	go func() {
		c.ended <- b.batcher.Try(ctx, request, func(response proto.Message) error {
			c.responses <- response
			return nil
		})
	}()
	synctest.Wait()
	return c
}

func (b *bench) submit(key string) *clientCall { return b.start(&messages.SubmitRequest{Key: key}) }

func (b *bench) wait(id int64) *clientCall {
	return b.start(&messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: id}, OnlyOutcome: true})
}

// next gives the next call to the server, which must have been made without any time passing.
func (b *bench) next() *serverCall {
	b.Helper()
	synctest.Wait()
	require.NotEmpty(b, b.calls)
	return <-b.calls
}

func (c *serverCall) answer(response proto.Message) {
	c.end <- c.send(response)
	synctest.Wait()
}

func (c *serverCall) keys() (keys []string) {
	for _, submit := range c.request.(*messages.SubmitManyRequest).Submits {
		keys = append(keys, submit.Key)
	}
	return keys
}

func outcomes(ended bool, ids ...int64) *messages.WatchOutcomesResponse {
	response := &messages.WatchOutcomesResponse{}
	for _, id := range ids {
		status := &messages.WorkflowStatus{Id: id}
		if ended {
			status.EndedAt = timestamppb.Now()
		}
		response.Answers = append(response.Answers, &messages.WatchOutcomesResponse_Answer{Workflow: id, Response: &messages.WatchResponse{Status: status}})
	}
	return response
}

func TestALoneSubmitLeavesAtOnceAndThoseBehindItLeaveTogether(t *testing.T) {
	run(t, func(b *bench) {
		lone := b.submit("lone")
		first := b.next()
		accepted, withdrawn, refused, impatient := b.submit("accepted"), b.submit("withdrawn"), b.submit("refused"), b.submit("impatient")
		withdrawn.giveUp()
		require.ErrorIs(b, <-withdrawn.ended, context.Canceled)
		require.Empty(b, b.calls)

		first.answer(&messages.SubmitResponse{Id: 1})
		require.NoError(b, <-lone.ended)
		second := b.next()
		require.Equal(b, []string{"accepted", "refused", "impatient"}, second.keys())
		impatient.giveUp()
		require.ErrorIs(b, <-impatient.ended, context.Canceled)
		require.NoError(b, second.ctx.Err())

		second.answer(&messages.SubmitManyResponse{Answers: []*messages.SubmitManyResponse_Answer{
			{Response: &messages.SubmitResponse{Id: 2}}, {Refusal: messages.Refuse(messages.Refusal_CODE_INVALID, "no")}, {Response: &messages.SubmitResponse{Id: 3}},
		}})
		require.NoError(b, <-accepted.ended)
		require.EqualValues(b, 2, (<-accepted.responses).(*messages.SubmitResponse).Id)
		require.EqualError(b, <-refused.ended, "no")
		require.Empty(b, b.calls)
	})
}

func TestABatchThatHangsHoldsUpTheNextOnlyBriefly(t *testing.T) {
	run(t, func(b *bench) {
		b.submit("hangs")
		b.next()
		b.submit("a")
		b.submit("b")
		time.Sleep(maxHold)
		second := b.next()
		require.Equal(b, []string{"a", "b"}, second.keys())
		time.Sleep(maxHold)
		b.submit("lone")
		require.IsType(b, &messages.SubmitRequest{}, b.next().request)
	})
}

func TestTheCallersOfASlowBatchStayTogether(t *testing.T) {
	run(t, func(b *bench) {
		b.wait(1)
		lone := b.next()
		b.wait(2)
		b.wait(3)
		lone.answer(outcomes(true, 1))
		slow := b.next()
		time.Sleep(2 * maxHold)

		require.NoError(b, slow.send(outcomes(true, 2)))
		synctest.Wait()
		b.wait(4)
		require.Empty(b, b.calls, "the first caller to run again does not leave alone")
		b.wait(5)
		slow.answer(outcomes(true, 3))
		next := b.next()
		require.Equal(b, []int64{4, 5}, next.request.(*messages.WatchOutcomesRequest).Workflows)
	})
}

func TestBatchesKeepToTheirLimits(t *testing.T) {
	ofSize := func(bytes int) *messages.SubmitRequest {
		return &messages.SubmitRequest{Workflow: &messages.Workflow{Name: strings.Repeat("x", bytes)}}
	}
	run(t, func(b *bench) {
		b.submit("holds the lane")
		b.next()
		alone := ofSize(maxSubmitBytes)
		b.start(alone)
		require.Same(b, alone, b.next().request)
		for i := range messages.MaxSubmits + 1 {
			b.submit(strconv.Itoa(i))
		}
		require.Len(b, b.next().keys(), messages.MaxSubmits)
		for range 30 {
			b.start(ofSize(10 << 10))
		}
		require.InDelta(b, maxBatchBytes-5<<10, proto.Size(b.next().request), 5<<10)
	})
}

func TestALongWaitHoldsUpNoShortOne(t *testing.T) {
	run(t, func(b *bench) {
		b.wait(1)
		first := b.next()
		long, short, same := b.wait(2), b.wait(3), b.wait(3)
		require.NoError(b, first.send(outcomes(false, 1)))
		second := b.next()
		require.Equal(b, []int64{2, 3}, second.request.(*messages.WatchOutcomesRequest).Workflows)

		require.NoError(b, second.send(outcomes(false, 2, 3)))
		require.NoError(b, second.send(outcomes(true, 3)))
		require.NoError(b, <-short.ended)
		require.NoError(b, <-same.ended)
		require.Len(b, short.responses, 2)
		require.NotSame(b, <-short.responses, <-same.responses)
		require.Empty(b, long.ended)

		require.NoError(b, second.ctx.Err())
		long.giveUp()
		synctest.Wait()
		require.Error(b, second.ctx.Err(), "nobody is left to hear the answer")
		require.NoError(b, first.ctx.Err())
	})
}

func TestAWaitThatTheServerLeavesUnansweredFails(t *testing.T) {
	run(t, func(b *bench) {
		waiting := b.wait(1)
		b.next().answer(outcomes(false, 1))
		require.ErrorContains(b, <-waiting.ended, "unanswered")
	})
}

func TestRequestsGoAloneForAWhileAfterAServerRefusesABatch(t *testing.T) {
	run(t, func(b *bench) {
		refused := b.wait(1)
		b.next().end <- messages.Refuse(messages.Refusal_CODE_INVALID, "this server has no such method")
		b.next().answer(&messages.WatchResponse{})
		require.NoError(b, <-refused.ended)
		require.Len(b, refused.responses, 1)

		b.submit("a")
		b.submit("b")
		b.wait(2)
		for _, alone := range []proto.Message{&messages.SubmitRequest{}, &messages.SubmitRequest{}, &messages.WatchRequest{}} {
			require.IsType(b, alone, b.next().request)
		}
		time.Sleep(refusedPause)
		b.wait(3)
		require.IsType(b, &messages.WatchOutcomesRequest{}, b.next().request)
	})
}

func TestSubmitsWithFeaturesShareABatchAndOneThatIsLackingFailsNoOther(t *testing.T) {
	withFeature := func(key string) *messages.SubmitRequest {
		return &messages.SubmitRequest{Key: key, Workflow: &messages.Workflow{StartAt: timestamppb.Now()}}
	}
	lacking := messages.Refuse(messages.Refusal_CODE_CONFLICT, "a server lacks delay")
	run(t, func(b *bench) {
		b.submit("holds the lane")
		first := b.next()
		plain, delayed := b.submit("plain"), b.start(withFeature("delayed"))
		first.answer(&messages.SubmitResponse{})
		batch := b.next()
		require.Equal(b, []string{"plain", "delayed"}, batch.keys())

		batch.end <- lacking
		for range 2 {
			if alone := b.next(); alone.request.(*messages.SubmitRequest).Key == "plain" {
				alone.answer(&messages.SubmitResponse{})
			} else {
				alone.end <- lacking
			}
		}
		require.NoError(b, <-plain.ended)
		require.ErrorIs(b, <-delayed.ended, lacking)

		b.submit("holds the lane")
		first = b.next()
		b.submit("a")
		again := withFeature("again")
		b.start(again)
		require.Same(b, again, b.next().request)
		b.submit("b")
		first.answer(&messages.SubmitResponse{})
		require.Equal(b, []string{"a", "b"}, b.next().keys())
	})
}
