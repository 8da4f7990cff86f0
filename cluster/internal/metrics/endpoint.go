// Package metrics serves a server's Prometheus metrics and health checks, over plain HTTP and to anyone.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/preauth"
	"github.com/muster/muster/messages/wire"
)

const (
	prefix = "muster_"
	// readTimeout bounds the wait for the leader's actors, and requestTimeout that for a caller.
	readTimeout    = 2 * time.Second
	requestTimeout = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxScrapes     = 4
	maxConnections = 256
	maxHeaderBytes = 16 << 10
)

// Source is how an endpoint looks at its server.
type Source struct {
	Read func(context.Context) Reading
	// Healthy and Ready return nil, or the reason why the server is not healthy or not ready.
	Healthy, Ready func() error
}

// Endpoint is the port on which metrics and health checks are served.
type Endpoint struct {
	listener net.Listener
	server   *http.Server
	serving  sync.WaitGroup
	commits  prometheus.Histogram
}

// Listen takes the port. Nothing answers before [Endpoint.Serve].
func Listen(address string) (*Endpoint, error) {
	listener, err := net.Listen("tcp", address)
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		return nil, fmt.Errorf("cannot serve metrics on %s: %w; stop what uses that address, or choose another", address, cause.Err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot serve metrics on %q: %w; write it as HOST:PORT, as in 127.0.0.1:7461", address, errors.Unwrap(err))
	}
	return &Endpoint{listener: listener, commits: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "commit_seconds", Help: "How long this server's commits took while it led.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14),
	})}, nil
}

// Address returns the address listened on, with the port that was picked if port 0 was asked for.
func (e *Endpoint) Address() string { return e.listener.Addr().String() }

// Serve starts answering.
func (e *Endpoint) Serve(source Source, logger hclog.Logger) {
	registry := prometheus.NewRegistry()
	prefixed := prometheus.WrapRegistererWithPrefix(prefix, registry)
	prefixed.MustRegister(collector{source.Read}, e.commits)
	// Register both sets of names. Ready-made dashboards look for the standard ones, and dashboards made for the first
	// release look for the prefixed ones.
	for _, names := range []prometheus.Registerer{registry, prefixed} {
		names.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.Handle("GET /healthz", check(source.Healthy))
	mux.Handle("GET /readyz", check(source.Ready))
	callers := preauth.New(maxConnections)
	e.server = &http.Server{
		Handler: mux, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				callers.Enter(conn)
			case http.StateClosed:
				callers.Leave(conn)
			}
		},
		ErrorLog: logger.Named("metrics").StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	e.serving.Go(func() {
		if err := e.server.Serve(e.listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("metrics are no longer served", "error", err)
		}
	})
	logger.Info("serving metrics and health checks", "address", e.Address())
}

func check(trouble func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := trouble(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			_, _ = fmt.Fprintln(w, "ok")
		}
	}
}

// Close drops every connection.
func (e *Endpoint) Close() {
	if e.server != nil {
		_ = e.server.Close()
	}
	e.serving.Wait()
	_ = e.listener.Close()
}

// Timed gives a store whose commits are measured.
func (e *Endpoint) Timed(store actors.Store) actors.Store { return timedStore{store, e.commits} }

type timedStore struct {
	actors.Store
	seconds prometheus.Observer
}

func (s timedStore) Commit(batch *wire.Batch, done func(error)) {
	start := time.Now()
	s.Store.Commit(batch, func(err error) {
		s.seconds.Observe(time.Since(start).Seconds())
		done(err)
	})
}
