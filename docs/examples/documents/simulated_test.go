package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceParent = "00-" + traceID + "-00f067aa0ba902b7-01"
	// pageTakes is how long the simulated translator works on a page.
	pageTakes = 10 * time.Second
)

// simulated is the service on a simulated pool, and its translator.
type simulated struct {
	*testkit.Sim
	pool    *testkit.Pool
	handler http.Handler
	spans   *tracetest.InMemoryExporter
	// busyUntil is when the translator stops answering 503.
	busyUntil time.Time
	// asked holds the times at which the translator was sent each page.
	asked map[string][]time.Duration
}

func simulate(sim *testkit.Sim, options ...testkit.Option) *simulated {
	s := &simulated{Sim: sim, spans: tracetest.NewInMemoryExporter(), asked: map[string][]time.Duration{}}
	jobs, tracing := newJobs(remoteTranslator(&http.Client{Transport: s}, "http://translator.invalid")), newTracing(s.spans)
	s.pool = sim.Cluster(append(options, testkit.Workers(2), testkit.Funcs(jobs.all()...), testkit.Middleware(tracing.job))...)
	s.handler = tracing.requests(routes(jobs, s.pool))
	require.NoError(sim, jobs.schedule(sim.Context(), s.pool))
	return s
}

// RoundTrip is the translator.
func (s *simulated) RoundTrip(r *http.Request) (*http.Response, error) {
	page, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	s.asked[string(page)] = append(s.asked[string(page)], s.Elapsed())
	w := httptest.NewRecorder()
	switch {
	case s.Now().Before(s.busyUntil):
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusServiceUnavailable)
	case string(page) == "gibberish":
		w.WriteHeader(http.StatusBadRequest)
	default:
		if err := cluster.Sleep(r.Context(), pageTakes); err != nil {
			return nil, err
		}
		_, _ = w.WriteString(strings.ToUpper(string(page)))
	}
	return w.Result(), nil
}

func (s *simulated) request(method, path, body string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(s.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Traceparent", traceParent)
	s.handler.ServeHTTP(w, r)
	return w
}

func (s *simulated) post(path, text string) (location string) {
	w := s.request(http.MethodPost, path, text)
	require.Less(s, w.Code, 300, w.Body.String())
	return w.Header().Get("Location")
}

func (s *simulated) get(location string) (answer report) {
	w := s.request(http.MethodGet, location, "")
	require.NoError(s, json.Unmarshal(w.Body.Bytes(), &answer), w.Body.String())
	return answer
}

func TestADocumentIsTranslatedUnderChaos(t *testing.T) {
	testkit.Check(t, 10, func(sim *testkit.Sim) {
		s := simulate(sim)
		s.busyUntil = sim.Now().Add(time.Second)
		s.pool.Chaos(time.Minute)
		location := s.post("/customers/acme/documents", "a\fb\fc\fa")
		sim.Advance(5 * time.Minute)
		require.Equal(sim, report{State: "succeeded", Translation: "A\fB\fC\fA"}, s.get(location))
		for _, span := range s.spans.GetSpans() {
			require.Equal(sim, traceID, span.SpanContext.TraceID().String(), span.Name)
		}
	})
}

func TestACustomerWithManyPagesDelaysNoOther(t *testing.T) {
	testkit.Check(t, 1, func(sim *testkit.Sim) {
		s := simulate(sim)
		large := s.post("/customers/acme/documents", strings.Repeat("a\f", 19)+"a")
		small := s.post("/customers/bloom/documents", "b")
		sim.Advance(2*pageTakes + pageTakes/2)
		require.Equal(sim, report{State: "running", PagesDone: 2 * pagesAtOnce, Pages: 20}, s.get(large))
		require.Equal(sim, "B", s.get(small).Translation)
	})
}

func TestWhatWaitsStartsOnTime(t *testing.T) {
	testkit.Check(t, 1, func(sim *testkit.Sim) {
		// Heartbeats and ticks at their usual pace would be most of the work of a simulated day.
		seldom := durationpb.New(time.Minute)
		s := simulate(sim, testkit.Settings(&messages.Settings{
			HeartbeatInterval: seldom, HeartbeatTimeout: durationpb.New(10 * time.Minute), ProraterInterval: seldom,
		}))
		s.busyUntil = sim.Now().Add(10*time.Minute + time.Second)
		location := s.post("/customers/acme/documents?delay=10m", "a")
		require.Equal(sim, http.StatusOK, s.request(http.MethodPost, "/customers/acme/documents", "a").Code)
		sim.Advance(15 * time.Minute)
		require.Equal(sim, "A", s.get(location).Translation)
		require.Len(sim, s.asked["a"], 2)
		require.Equal(sim, 10*time.Minute, s.asked["a"][0].Truncate(time.Second))
		require.Equal(sim, 11*time.Minute, s.asked["a"][1].Truncate(time.Second))

		sim.Advance(24 * time.Hour)
		require.Len(sim, s.asked["Good morning."], 1)
	})
}

func TestFailuresReachTheCustomer(t *testing.T) {
	testkit.Check(t, 1, func(sim *testkit.Sim) {
		s := simulate(sim)
		location := s.post("/customers/acme/documents", "a\fgibberish")
		sim.Advance(time.Minute)
		answer := s.get(location)
		require.Equal(sim, "failed", answer.State)
		require.Regexp(sim, "^page 2: .*400 Bad Request$", answer.Error)
		require.Len(sim, s.asked["gibberish"], 1)
		require.Equal(sim, http.StatusNotFound, s.request(http.MethodGet, strings.Replace(location, "acme", "bloom", 1), "").Code)
		require.Equal(sim, http.StatusBadRequest, s.request(http.MethodPost, "/customers/acme/documents?delay=soon", "a").Code)
	})
}
