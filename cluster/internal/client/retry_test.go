package client

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/messages"
)

func retrier(patience time.Duration) Retrier {
	return Retrier{Life: context.Background(), Patience: patience, Logger: hclog.NewNullLogger()}
}

func ignore(proto.Message) error { return nil }

func TestASubmitIsRetriedTenTimesUnderOneKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request, keys, last := &messages.SubmitRequest{}, map[string]int{}, time.Now()
		err := retrier(0).Do(t.Context(), request, ignore, func(_ context.Context, sent proto.Message, _ func(proto.Message) error) error {
			keys[sent.(*messages.SubmitRequest).Key]++
			assert.LessOrEqual(t, time.Since(last), time.Minute)
			last = time.Now()
			return rpc.Silent("lab1:7460")
		})
		require.ErrorIs(t, err, rpc.ErrUnreachable)
		assert.Empty(t, request.Key)
		require.Len(t, keys, 1)
		for key, tries := range keys {
			assert.NotEmpty(t, key)
			assert.Equal(t, 11, tries)
		}
	})
}

func TestPatienceReplacesTheCountOfRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := retrier(20*time.Second).Until(t.Context(), func(context.Context) error { return rpc.Silent("lab1:7460") })
		require.ErrorIs(t, err, rpc.ErrUnreachable)
		assert.InDelta(t, 20.5, time.Since(start).Seconds(), 0.5)
	})
}

func TestAStreamThatMakesProgressGoesOnFromWhereItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 3 * maxRetries
		pieces := 0
		count := func(proto.Message) error {
			pieces++
			return nil
		}
		err := retrier(0).Do(t.Context(), &messages.ReadLogRequest{}, count, func(_ context.Context, sent proto.Message, send func(proto.Message) error) error {
			offset := sent.(*messages.ReadLogRequest).Offset
			if offset == size {
				return nil
			}
			require.NoError(t, send(&messages.ReadLogResponse{NextOffset: offset + 1}))
			return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "another election")
		})
		require.NoError(t, err)
		assert.Equal(t, size, pieces)
	})
}

func TestADeadlineDuringRetriesKeepsTheirCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := retrier(0).Until(ctx, func(context.Context) error { return rpc.Silent("lab1:7460") })
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "lab1:7460")
	})
}

func TestACallWaitsForABusyServerHoweverLongThatTakes(t *testing.T) {
	for _, patience := range []time.Duration{0, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			require.NoError(t, retrier(patience).Until(t.Context(), func(context.Context) error {
				tries++
				if tries < 3*maxRetries {
					return inflight.Busy("1 MiB")
				}
				return nil
			}))
		})
	}
}

func TestWaitingForABusyServerLeavesACallItsRetriesForAnOutage(t *testing.T) {
	const busyTries = 3 * maxRetries
	// outlasted gives the tries and the time that a call spends on an outage, which begins after the server has been busy.
	outlasted := func(t *testing.T, patience time.Duration) (int, time.Duration) {
		tries, outage := 0, time.Now()
		err := retrier(patience).Until(t.Context(), func(context.Context) error {
			tries++
			if tries <= busyTries {
				outage = time.Now()
				return inflight.Busy("1 MiB")
			}
			return rpc.Silent("lab1:7460")
		})
		require.ErrorIs(t, err, rpc.ErrUnreachable)
		return tries - busyTries, time.Since(outage)
	}
	synctest.Test(t, func(t *testing.T) {
		tries, _ := outlasted(t, 0)
		assert.Equal(t, 1+maxRetries, tries)
		_, waited := outlasted(t, 5*time.Second)
		assert.InDelta(t, 6, waited.Seconds(), 1)
	})
}
