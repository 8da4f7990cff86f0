package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/state/replication"
)

const raftProtocol = "muster-raft"

// raftLayer is raft's share of a port. It implements [raft.StreamLayer].
type raftLayer struct {
	port     *port
	accepted chan net.Conn
	life     context.Context
	end      context.CancelFunc
	// guarded says that this server checks features. fenced says that it no longer writes to servers that do not
	// check them.
	guarded bool
	fenced  atomic.Bool
	// metUnguarded is signalled when this server has dialled one that does not check features.
	metUnguarded chan struct{}
}

func (p *port) raftTransport() *replication.Network {
	p.raft = &raftLayer{port: p, accepted: make(chan net.Conn), metUnguarded: make(chan struct{}, 1)}
	p.raft.life, p.raft.end = context.WithCancel(context.Background())
	// The transport logs every connection that ends as an error, so its log is turned off. raft itself reports the
	// servers that it cannot reach.
	logger := hclog.New(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	if p.logger.IsTrace() {
		logger = p.logger.Named("raft")
	}
	return replication.NewNetwork(p.raft, logger)
}

// admit hands raft a connection from another server. The HTTP server closes it when admit returns.
func (l *raftLayer) admit(_ *http.Server, conn *tls.Conn, _ http.Handler) {
	if !credentials.IsServer(new(conn.ConnectionState())) {
		return
	}
	l.port.strangers.Leave(conn.NetConn())
	select {
	case l.accepted <- conn:
		<-conn.NetConn().(*socket).life.Done()
	case <-l.life.Done():
	}
}

func (l *raftLayer) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

func (l *raftLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.life, timeout)
	defer cancel()
	raw, err := l.port.network.Dial(ctx, string(address))
	if err != nil {
		return nil, err
	}
	socket, err := l.port.track(raw)
	if err != nil {
		return nil, err
	}
	config := l.port.dialTLS.Clone()
	config.NextProtos = l.protocols()
	conn := tls.Client(socket, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	if conn.ConnectionState().NegotiatedProtocol == guardedRaftProtocol {
		return dialed{conn, socket}, nil
	}
	select {
	case l.metUnguarded <- struct{}{}:
	default:
	}
	return fencedConn{dialed{conn, socket}, &l.fenced}, nil
}

// protocols are in the order of preference.
func (l *raftLayer) protocols() []string {
	if l.guarded {
		return []string{guardedRaftProtocol, raftProtocol}
	}
	return []string{raftProtocol}
}

// dialed is a connection to another server.
type dialed struct {
	*tls.Conn
	socket *socket
}

// Abort closes the connection, and drops what it has yet to send.
func (d dialed) Abort() {
	d.socket.DropUnsent()
	_ = d.socket.Close()
}

// Close stops accepting and dialling. Open connections are closed by the port.
func (l *raftLayer) Close() error {
	l.end()
	return nil
}

func (l *raftLayer) Addr() net.Addr { return advertisedAddr(l.port.address) }

// advertisedAddr keeps a host's name, which a [net.TCPAddr] would resolve.
type advertisedAddr string

func (advertisedAddr) Network() string  { return "tcp" }
func (a advertisedAddr) String() string { return string(a) }
