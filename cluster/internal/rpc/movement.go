package rpc

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"time"
)

const (
	// movementHeader in a request asks for a 102 Processing now and then, while the server is moving the call's bytes
	// to or from another server. It is sent only when asked for, as some HTTP clients take it for the answer.
	movementHeader = "Muster-Report-Movement"
	reportInterval = 5 * time.Second
)

type observerKey struct{}

// observerOf gives the function to call when the work under a context moves, or nil if nobody wants to know.
func observerOf(ctx context.Context) func() {
	observer, _ := ctx.Value(observerKey{}).(func())
	return observer
}

// NoteMovement reports progress, which restarts the timeout of the call under the context and of the calls that it
// serves.
func NoteMovement(ctx context.Context) {
	if observer := observerOf(ctx); observer != nil {
		observer()
	}
}

// WhileMoving gives a context that ends once the dials and calls under it have stood still for the given time.
func WhileMoving(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	return whileMoving(ctx, patience, func() bool { return false })
}

// whileMoving is WhileMoving with an exception: when the time is up it calls excused, and starts the time again if that
// returns true.
func whileMoving(parent context.Context, patience time.Duration, excused func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(patience, func() {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() == nil && excused() {
			timer.Reset(patience)
		} else {
			cancel()
		}
	})
	observer := func() {
		if ctx.Err() == nil {
			timer.Reset(patience)
			NoteMovement(parent)
		}
	}
	return context.WithValue(ctx, observerKey{}, observer), func() {
		cancel()
		timer.Stop()
	}
}

// observedRoundTrip tells the observer of each part of the request that leaves, each part of the response that
// arrives, and each report of movement from the server.
func observedRoundTrip(conn *http.ClientConn, request *http.Request, observer func()) (*http.Response, error) {
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(int, textproto.MIMEHeader) error {
			observer()
			return nil
		},
	}))
	request.Header.Set(movementHeader, "1")
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = observedBody{request.Body, observer}
	}
	response, err := conn.RoundTrip(request)
	if err == nil {
		response.Body = observedBody{response.Body, observer}
	}
	return response, err
}

type observedBody struct {
	io.ReadCloser
	observer func()
}

// Read returns at most FrameSize bytes at a time. Each read of a request becomes an HTTP/2 frame, and a released server
// accepts large frames but stays silent while it receives one.
func (b observedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), FrameSize)])
	b.observer()
	return n, err
}

// movementReport tells a caller that its call is making progress between servers, which the caller cannot see for
// itself.
type movementReport struct {
	mu sync.Mutex
	// writer is nil once the response may be written.
	writer http.ResponseWriter
	last   time.Time
}

type reportKey struct{}

// reportingMovement sends reports of movement to a caller that asks for them. It is for a method with one response,
// whose handler must call [endReports] before it returns that response.
func reportingMovement(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(movementHeader) != "" {
			report := &movementReport{writer: w, last: time.Now()}
			ctx := context.WithValue(r.Context(), reportKey{}, report)
			r = r.WithContext(context.WithValue(ctx, observerKey{}, report.send))
		}
		next.ServeHTTP(w, r)
	})
}

func (m *movementReport) send() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.writer != nil && time.Since(m.last) >= reportInterval {
		m.last = time.Now()
		m.writer.WriteHeader(http.StatusProcessing)
	}
}

func endReports(ctx context.Context) {
	if m, ok := ctx.Value(reportKey{}).(*movementReport); ok {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.writer = nil
	}
}
