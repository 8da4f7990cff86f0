package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/network"
	"github.com/muster/muster/cluster/internal/preauth"
	"github.com/muster/muster/cluster/internal/rpc"
)

const (
	// greetingTimeout bounds a TLS handshake, and the headers of a request.
	greetingTimeout = 10 * time.Second
	idleTimeout     = 2 * time.Minute
	// A peer that sends nothing is pinged after stallTimeout, and dropped after as long again; so is one that reads nothing.
	stallTimeout   = 15 * time.Second
	maxHeaderBytes = 32 << 10
	// maxCalls is the most calls at once on one connection. A follower forwards all its clients' watches on one.
	maxCalls = 65_536
	// maxStrangers is the most connections that have yet to show a token or a server's certificate.
	maxStrangers = 4096
)

var silentPeer = rpc.Silence{PingAfter: stallTimeout, GiveUpAfter: stallTimeout, QuietReader: true}

// port is a server's one TLS port. ALPN separates raft's connections from HTTP, which carries everything else.
type port struct {
	network  network.Network
	listener net.Listener
	// address is the advertised one, and hosts are the names that the port may be reached by.
	address            string
	hosts              []string
	listenTLS, dialTLS *tls.Config
	logger             hclog.Logger
	raft               *raftLayer
	http               *http.Server
	strangers          *preauth.Limiter
	// warnedAt is when the goroutine that accepts connections last said that it turns some away.
	warnedAt time.Time

	mu     sync.Mutex
	closed bool
	// sockets are closed directly, as closing TLS writes to them and a frozen peer would hold that up.
	sockets map[*socket]struct{}
	busy    sync.WaitGroup
}

func newPort(listener net.Listener, logger hclog.Logger) *port {
	return &port{listener: listener, logger: logger, strangers: preauth.New(maxStrangers), sockets: map[*socket]struct{}{}}
}

func listen(over network.Network, address, advertise string, logger hclog.Logger) (*port, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: write it as HOST:PORT, as in 127.0.0.1:7460", address)
	}
	listener, err := over.Listen(address)
	if err != nil {
		if cause, ok := errors.AsType[*os.SyscallError](err); ok {
			return nil, fmt.Errorf("cannot listen on %s: %w; stop what uses that address, or choose another", address, cause.Err)
		}
		return nil, fmt.Errorf("cannot listen on %s: %w", address, errors.Unwrap(err))
	}
	p := newPort(listener, logger)
	p.network = over
	if p.address, err = advertised(host, listener.Addr(), advertise); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	advertisedHost, _, _ := net.SplitHostPort(p.address)
	p.hosts = []string{host, advertisedHost}
	return p, nil
}

// advertised fills in what advertise leaves out from what the server listens on.
func advertised(listenHost string, bound net.Addr, advertise string) (string, error) {
	_, port, _ := net.SplitHostPort(bound.String())
	host := listenHost
	if givenHost, givenPort, err := net.SplitHostPort(advertise); err == nil {
		host, port = givenHost, givenPort
	} else if advertise != "" {
		host = strings.Trim(advertise, "[]")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		var err error
		if host, err = os.Hostname(); err != nil {
			return "", fmt.Errorf("this machine has no name (%w); give the address to advertise", err)
		}
	}
	address := net.JoinHostPort(host, port)
	return address, credentials.CheckAddress(address)
}

// serve starts accepting connections.
func (p *port) serve(handler http.Handler) {
	p.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if p.enter() {
				defer p.busy.Done()
				if credentials.IsServer(r.TLS) {
					recognise(r.Context())
				}
				handler.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, socketKey{}, conn.(*tls.Conn).NetConn())
		},
		TLSConfig:         p.listenTLS.Clone(),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: greetingTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2:             silentPeer.HTTP2(),
		ConnState:         watchForSilence,
		// Port scans and lost connections are routine, so they are logged only at debug level.
		ErrorLog: p.logger.Named("http").StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	p.http.HTTP2.MaxConcurrentStreams = maxCalls
	p.http.HTTP2.WriteByteTimeout = 2 * stallTimeout
	p.http.Protocols.SetHTTP1(true)
	p.http.Protocols.SetHTTP2(true)
	p.http.TLSConfig.NextProtos = []string{"h2", "http/1.1"}
	// A private server's door carries no raft.
	if p.raft != nil {
		p.http.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){raftProtocol: p.raft.admit, guardedRaftProtocol: p.raft.admit}
		p.http.TLSConfig.NextProtos = append(p.http.TLSConfig.NextProtos, p.raft.protocols()...)
	}
	p.busy.Go(func() {
		if err := p.http.ServeTLS(trackingListener{p.listener, p}, "", ""); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			p.logger.Error("the port accepts no more connections", "error", err)
		}
	})
}

// enter adds to busy, unless the port is closed.
func (p *port) enter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.busy.Add(1)
	}
	return !p.closed
}

// close drops every connection, and returns once no request is being handled.
func (p *port) close() {
	p.mu.Lock()
	p.closed = true
	sockets := p.sockets
	p.sockets = nil
	p.mu.Unlock()
	_ = p.listener.Close()
	for socket := range sockets {
		_ = socket.Close()
	}
	if p.http != nil {
		_ = p.http.Close()
	}
	p.busy.Wait()
}
