package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/rpc"
)

// socket is a connection that closes with its port.
type socket struct {
	*rpc.WatchedConn
	port *port
	// life ends when the socket is closed.
	life context.Context
	end  context.CancelFunc
}

func (p *port) track(conn net.Conn) (*socket, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	s := &socket{WatchedConn: rpc.Watch(conn), port: p}
	s.life, s.end = context.WithCancel(context.Background())
	p.sockets[s] = struct{}{}
	return s, nil
}

func (p *port) connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.sockets)
}

func (s *socket) Close() error {
	s.port.mu.Lock()
	delete(s.port.sockets, s)
	s.port.mu.Unlock()
	s.port.strangers.Leave(s)
	s.end()
	return s.WatchedConn.Close()
}

// watchForSilence closes an HTTP/2 connection whose peer falls silent. The port's other protocols are not watched,
// because they have no pings to make a live peer send something.
func watchForSilence(conn net.Conn, state http.ConnState) {
	if secure := conn.(*tls.Conn); state == http.StateActive && secure.ConnectionState().NegotiatedProtocol == "h2" {
		secure.NetConn().(*socket).CloseOn(silentPeer)
	}
}

type socketKey struct{}

// recognise marks the request's connection as authenticated, so that it is not closed to make room for unauthenticated
// ones.
func recognise(ctx context.Context) {
	if s, ok := ctx.Value(socketKey{}).(*socket); ok {
		s.port.strangers.Leave(s)
	}
}

// warningInterval keeps callers that are turned away, and try again, from filling the log.
const warningInterval = time.Minute

type trackingListener struct {
	net.Listener
	port *port
}

func (l trackingListener) Accept() (net.Conn, error) {
	conn, err := l.acceptWithinShare()
	if err != nil {
		return nil, err
	}
	socket, err := l.port.track(conn)
	if err != nil {
		return nil, err
	}
	l.port.strangers.Enter(socket)
	return socket, nil
}

// acceptWithinShare closes the connections that would leave the state and the logs no descriptor to open a file with. A
// few are always accepted, so that the server can still be administered even if something else has taken the
// descriptors.
func (l trackingListener) acceptWithinShare() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !descriptors.Encroaches(conn) || l.port.connections() < descriptors.Kept()/2 {
			return conn, err
		}
		_ = conn.Close()
		if time.Since(l.port.warnedAt) >= warningInterval {
			l.port.warnedAt = time.Now()
			l.port.logger.Warn("turning connections away, as file descriptors are short; raise ulimit -n", "kept_for_files", descriptors.Kept())
		}
	}
}
