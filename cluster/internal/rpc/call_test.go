package rpc

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/messages"
)

// shrink makes some limits small for one test, so that it needs no large messages.
func shrink(t *testing.T, limits *inflight.Limits, to inflight.Limits) {
	before := *limits
	*limits = to
	t.Cleanup(func() { *limits = before })
}

func prefixed(flags byte, content []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(content))), content...)
}

func (p post) text(t *testing.T, method, contentType string, body []byte) string {
	response := p(method, contentType, bytes.NewReader(body))
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	return string(text)
}

func TestRequestsTakeTurnsByWhatTheyCostOnceDecoded(t *testing.T) {
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		var serving atomic.Int64
		call := serve(func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
			if submit := request.(*messages.SubmitRequest); submit.Workflow != nil {
				serving.Add(1)
				defer serving.Add(-1)
				<-time.After(inflight.Patience * 2 / 3)
			}
			return answer(ctx, request, send)
		})
		// Each has 16 kB on the wire, and takes nearly the most that is of medium size.
		costly := emptySteps(inflight.Medium / (2 + pointerSize + structSize((&messages.Step{}).ProtoReflect().Descriptor())) * 99 / 100)
		const atOnce = mediumMessages
		var refused atomic.Int64
		var calls sync.WaitGroup
		for range 2*atOnce + 1 {
			calls.Go(func() {
				if strings.Contains(call.text(t, "Submit", "application/proto", costly), "limit of 64 MiB of requests that it is working on") {
					refused.Add(1)
				}
			})
		}
		<-time.After(time.Second)
		assert.EqualValues(t, atOnce, serving.Load())
		start := time.Now()
		assert.Contains(t, call.unary(t, "Submit", strings.NewReader("{}")), `"7"`)
		assert.Zero(t, time.Since(start), "a small call waits for nothing")
		calls.Wait()
		assert.EqualValues(t, 1, refused.Load(), "the second turn came in time, and the third did not")
	})
}

func TestStreamsThatStayKeepOutOnlyOtherLargeStreams(t *testing.T) {
	shrink(t, &lastingLimits, inflight.Limits{Medium: 2 << 20})
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		call := serve(func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
			if !lasts(request) {
				return answer(ctx, request, send)
			}
			_ = send(&messages.WatchResponse{})
			<-ctx.Done()
			return nil
		})
		name := strings.Repeat("n", 600<<10)
		watch := prefixed(0, []byte(`{"workflow":{"name":"`+name+`"}}`))
		first := call("Watch", "application/connect+json", bytes.NewReader(watch))
		assert.Contains(t, call.text(t, "Watch", "application/connect+json", watch), "limit of 1 MiB of requests for streams")
		assert.Contains(t, call.unary(t, "Submit", strings.NewReader(`{"key":"`+name+`"}`)), `"7"`)
		small := call.stream("Watch")
		_, err := io.ReadFull(small, make([]byte, prefixSize))
		assert.NoError(t, err)
		_, _ = first.Body.Close(), small.Close()
	})
}

func TestAnswersThatAreNotReadAreBoundedAndTheirRoomComesBack(t *testing.T) {
	shrink(t, &answerLimits, inflight.Limits{Medium: 5 << 20})
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		// HTTP/2 takes 4 MiB of a response that nobody reads, which this is over in JSON.
		large := &messages.ListJobsResponse{Jobs: []*messages.Job{{Result: make([]byte, 7<<19)}}}
		call := serve(func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
			if _, isList := request.(*messages.ListJobsRequest); isList {
				return send(large)
			}
			return answer(ctx, request, send)
		})
		unread := call("ListJobs", "application/json", strings.NewReader("{}"))
		assert.Contains(t, call.unary(t, "ListJobs", strings.NewReader("{}")), "limit of 5 MiB of answers on their way")
		assert.Contains(t, call.unary(t, "Submit", strings.NewReader("{}")), `"7"`)
		<-time.After(2 * callTimeout)
		assert.Greater(t, len(call.unary(t, "ListJobs", strings.NewReader("{}"))), 4<<20)
		_ = unread.Body.Close()
	})
}

// FuzzSource gives an intake any body, in each protocol. Whatever becomes of it, all its room comes back.
func FuzzSource(f *testing.F) {
	const most = 4 * inflight.Small
	headers := []http.Header{
		{"Content-Type": {"application/proto"}},
		{"Content-Type": {"application/json"}},
		{"Content-Type": {"application/proto"}, "Content-Encoding": {zstdName}},
		{"Content-Type": {"application/connect+proto"}, "Connect-Content-Encoding": {zstdName}},
		{"Content-Type": {"application/grpc-web+json"}, "Grpc-Encoding": {gzipName}},
	}
	for _, size := range []int{1, most - 4, most - 3} {
		packed, err := new(Packer).Pack(&messages.SubmitRequest{Key: strings.Repeat("k", size)})
		require.NoError(f, err)
		f.Add(uint8(2), packed)
		f.Add(uint8(3), prefixed(compressedFlag, packed))
	}
	f.Add(uint8(0), emptySteps(1000))
	f.Add(uint8(1), []byte(`{"key":"k"}`))
	f.Add(uint8(4), append(prefixed(0, []byte("{}")), 0))
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		budget := inflight.NewBudget("bytes", inflight.Limits{Medium: 2 * inflight.Modest})
		intake := Intake{MaxEncoded: most, MaxDecoded: 2 * most, Arriving: budget, Inflated: budget, Decoded: budget}
		source := intake.sourceOf(&http.Request{Header: headers[int(kind)%len(headers)], Body: io.NopCloser(bytes.NewReader(body)), ContentLength: -1})
		request := &messages.SubmitRequest{}
		room, size, err := source.receiveOnly(t.Context(), request)
		if err == nil {
			require.LessOrEqual(t, len(request.Key), min(size, most))
			require.LessOrEqual(t, size, intake.MaxDecoded)
		}
		room.Release()
		_, err = budget.Try(inflight.Modest)
		require.NoError(t, err)
	})
}

func TestASmallRequestInGzipNeedsNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		intake := newAPIBudgets().intake
		for full := error(nil); full == nil; {
			_, full = intake.Inflated.Try(inflight.Modest)
		}
		receive := func(key string) error {
			var body bytes.Buffer
			writer := gzip.NewWriter(&body)
			_, err := io.WriteString(writer, `{"key":"`+key+`"}`)
			require.NoError(t, errors.Join(err, writer.Close()))
			header := http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {gzipName}}
			source := intake.sourceOf(&http.Request{Header: header, Body: io.NopCloser(&body), ContentLength: -1})
			_, _, err = source.receiveOnly(t.Context(), &messages.SubmitRequest{})
			return err
		}
		assert.NoError(t, receive("k"))
		assert.True(t, inflight.IsBusy(receive(strings.Repeat("k", inflight.Small))))
	})
}
