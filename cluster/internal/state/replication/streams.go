package replication

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// exchangeTimeout bounds a dial, a small request with its answer, and a silence in the middle of a request.
	exchangeTimeout = 10 * time.Second
	// slowestRate, in bytes a second, gives a large request the time that it needs on any link that can carry a cluster
	// at all. The sender cannot go by progress, as the buffers on the way may take megabytes at once and show nothing
	// for minutes.
	slowestRate = 2 << 10
)

var errDial = errors.New("cannot connect")

// streams gives each of a layer's connections its deadlines.
type streams struct {
	raft.StreamLayer

	mu     sync.Mutex
	dialed map[*outbound]struct{}
}

func newStreams(layer raft.StreamLayer) *streams {
	return &streams{StreamLayer: layer, dialed: map[*outbound]struct{}{}}
}

func (s *streams) Accept() (net.Conn, error) {
	conn, err := s.StreamLayer.Accept()
	if err != nil {
		return nil, err
	}
	return &inbound{Conn: conn}, nil
}

func (s *streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.StreamLayer.Dial(address, exchangeTimeout)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDial, err)
	}
	c := &outbound{Conn: conn, streams: s, address: address}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dialed[c] = struct{}{}
	return c, nil
}

// interrupt fails the requests to an address that have not been answered.
func (s *streams) interrupt(address raft.ServerAddress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.dialed {
		if c.address == address {
			c.interrupt()
		}
	}
}

// aborter is a connection that can end at once. One that is merely closed goes on sending what its buffers hold, which on
// a slow link takes minutes.
type aborter interface{ Abort() }

// dialOnly shares a layer with the transport that accepts its connections and closes it.
type dialOnly struct {
	raft.StreamLayer
	closed chan struct{}
}

func (d dialOnly) Accept() (net.Conn, error) {
	<-d.closed
	return nil, net.ErrClosed
}

func (d dialOnly) Close() error {
	close(d.closed)
	return nil
}

// outbound carries one request at a time, and then its answer.
type outbound struct {
	net.Conn
	streams *streams
	address raft.ServerAddress

	mu sync.Mutex
	// due is when the answer to the request in hand must have come. It is zero between requests.
	due         time.Time
	interrupted bool
}

func (c *outbound) Write(data []byte) (int, error) {
	if err := c.allow(len(data)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

func (c *outbound) allow(bytes int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interrupted {
		return os.ErrDeadlineExceeded
	}
	if c.due.IsZero() {
		c.due = time.Now().Add(exchangeTimeout)
	}
	c.due = c.due.Add(time.Duration(bytes) * time.Second / slowestRate)
	return c.SetDeadline(c.due)
}

func (c *outbound) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = time.Time{}
	return n, err
}

func (c *outbound) interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.due.IsZero() {
		return
	}
	c.interrupted = true
	_ = c.SetDeadline(time.Now()) // It fails only if the connection has ended anyway.
	if conn, ok := c.Conn.(aborter); ok {
		conn.Abort()
	}
}

func (c *outbound) Close() error {
	c.streams.mu.Lock()
	delete(c.streams.dialed, c)
	c.streams.mu.Unlock()
	return c.Conn.Close()
}

// inbound may be idle for ever between requests, but not inside one. raft reads a snapshot on the goroutine that also
// votes, so a leader that froze halfway through one would keep this server from electing another.
type inbound struct {
	net.Conn
	midRequest bool
}

func (c *inbound) Read(data []byte) (int, error) {
	var due time.Time
	if c.midRequest {
		due = time.Now().Add(exchangeTimeout)
	}
	if err := c.SetReadDeadline(due); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(data)
	c.midRequest = true
	if err != nil {
		// raft goes on reading after it has given up on a snapshot, and would take the rest for the next request.
		_ = c.Close()
	}
	return n, err
}

func (c *inbound) Write(data []byte) (int, error) {
	c.midRequest = false
	return c.Conn.Write(data)
}
