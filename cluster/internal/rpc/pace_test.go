package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/messages"
)

// pipes is a listener within a synctest bubble, whose connections hold no bytes.
type pipes struct {
	conns chan net.Conn
	close func()
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { p.close(); return nil }
func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

// post makes a call with a token, and gives the response unread.
type post func(method, contentType string, body io.Reader) *http.Response

// overBothVersions runs a test on virtual time, against a handler with its real limits.
func overBothVersions(t *testing.T, test func(t *testing.T, serve func(Serve) post)) {
	for name, choose := range map[string]func(*http.Protocols, bool){
		"HTTP1": (*http.Protocols).SetHTTP1, "HTTP2": (*http.Protocols).SetUnencryptedHTTP2,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var protocols http.Protocols
				choose(&protocols, true)
				test(t, func(serve Serve) post { return serveOverPipes(t, &protocols, serve) })
			})
		})
	}
}

func serveOverPipes(t *testing.T, protocols *http.Protocols, serve Serve) post {
	admit := func(context.Context, string) (credentials.Pass, error) {
		return credentials.Pass{Kind: credentials.Client, Life: context.Background()}, nil
	}
	conns := make(chan net.Conn)
	server := &http.Server{Handler: NewHandler(admit, serve, nil), Protocols: protocols}
	go func() { _ = server.Serve(pipes{conns, sync.OnceFunc(func() { close(conns) })}) }()
	t.Cleanup(func() {
		_ = server.Close()
		<-time.After(time.Minute) // a connection that is cut lingers
	})
	transport := &http.Transport{Protocols: protocols, DisableCompression: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		mine, theirs := net.Pipe()
		conns <- theirs
		return mine, nil
	}}
	return func(method, contentType string, body io.Reader) *http.Response {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://muster/muster.v1.Muster/"+method, body)
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer token"}, "Content-Type": {contentType}}
		response, err := transport.RoundTrip(request)
		require.NoError(t, err)
		return response
	}
}

func (p post) unary(t *testing.T, method string, body io.Reader) string {
	response := p(method, "application/json", body)
	text, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	return string(text)
}

func (p post) stream(method string) io.ReadCloser {
	return p(method, "application/connect+proto", bytes.NewReader(make([]byte, prefixSize))).Body
}

// drip gives so many spaces after each pause, without end.
type drip struct {
	bytes int
	pause time.Duration
}

func (d drip) Read(p []byte) (int, error) {
	<-time.After(d.pause)
	return copy(p, bytes.Repeat([]byte(" "), min(d.bytes, len(p)))), nil
}

func answer(_ context.Context, _ proto.Message, send func(proto.Message) error) error {
	return send(&messages.SubmitResponse{Id: 7})
}

func TestARequestThatTricklesIsRefusedAndALargeOneHasTime(t *testing.T) {
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		call := serve(answer)
		assert.Contains(t, call.unary(t, "Submit", drip{1, 7 * time.Second}), "limit of 30s to arrive")
		steady := io.LimitReader(drip{512, 250 * time.Millisecond}, 1<<20)
		assert.Contains(t, call.unary(t, "Submit", io.MultiReader(steady, strings.NewReader("{}"))), `"7"`)
	})
}

// endless gives whatever is in the buffer.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestNoMoreOfARequestIsReadThanItsLimit(t *testing.T) {
	for declared, read := range map[int64]int{-1: messages.MaxRequest, 2 * messages.MaxRequest: 0} {
		body := &io.LimitedReader{R: endless{}, N: math.MaxInt}
		source := newAPIBudgets().intake.sourceOf(&http.Request{Body: io.NopCloser(body), ContentLength: declared})
		_, _, err := source.receiveOnly(t.Context(), &messages.SubmitRequest{})
		assert.ErrorContains(t, err, "limit of 64 MiB")
		assert.InDelta(t, read, math.MaxInt-body.N, 1)
	}
}

func TestAStreamThatIsNotReadEnds(t *testing.T) {
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		ended := make(chan time.Time)
		call := serve(func(_ context.Context, _ proto.Message, send func(proto.Message) error) (err error) {
			for piece := (&messages.BackupResponse{Data: make([]byte, 100<<10)}); err == nil; {
				err = send(piece)
			}
			ended <- time.Now()
			return err
		})
		start, unread := time.Now(), call.stream("Backup")
		assert.Equal(t, callTimeout, (<-ended).Sub(start))
		_ = unread.Close()
	})
}

func TestALargeResponseHasTimeForAsLongAsItMoves(t *testing.T) {
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		const size = 8 << 20
		watch := serve(func(_ context.Context, _ proto.Message, send func(proto.Message) error) error {
			return send(&messages.WatchResponse{Jobs: []*messages.Job{{Result: make([]byte, size)}}})
		}).stream("Watch")
		// This is one call's share when a hundred wait for their results behind 10 Mbit/s.
		const eachSecond = 12 << 10
		for read := 0; read < size-eachSecond; read += eachSecond {
			<-time.After(time.Second)
			_, err := io.CopyN(io.Discard, watch, eachSecond)
			require.NoError(t, err, "after %d bytes", read)
		}
		_, err := io.ReadAll(watch)
		require.NoError(t, errors.Join(err, watch.Close()))
	})
}

func TestAStreamMayHaveNothingToSayForLong(t *testing.T) {
	overBothVersions(t, func(t *testing.T, serve func(Serve) post) {
		watch := serve(func(ctx context.Context, _ proto.Message, send func(proto.Message) error) error {
			first := send(&messages.WatchResponse{})
			<-time.After(time.Hour)
			return errors.Join(first, ctx.Err(), send(&messages.WatchResponse{Status: &messages.WorkflowStatus{Name: "late"}}))
		}).stream("Watch")
		text, err := io.ReadAll(watch)
		require.NoError(t, errors.Join(err, watch.Close()))
		assert.Contains(t, string(text), "late")
	})
}

func TestARefusalQuotesLittleOfALongRequest(t *testing.T) {
	err := FromWire("", ToWire(messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "%q is unknown", strings.Repeat("a", 1<<20))))
	assert.Less(t, len(err.Error()), 2*maxRefusal)
	assert.ErrorContains(t, err, "is unknown")
}
