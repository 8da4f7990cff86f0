package virtual

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// conn is one end of a connection.
type conn struct {
	network       *Network
	local, remote address
	out           *flow
	changed       *sync.Cond

	unread bytes.Buffer
	// ended is set once the other end's close has arrived.
	ended         bool
	closed        bool
	broken        bool
	abortive      bool
	readDeadline  time.Time
	writeDeadline time.Time
	alarm         *time.Timer
}

func (n *Network) connect(from, to address) (near, far *conn) {
	near = &conn{network: n, local: from, remote: to, changed: sync.NewCond(&n.mu)}
	far = &conn{network: n, local: to, remote: from, changed: sync.NewCond(&n.mu)}
	near.out = &flow{wire: n.wire(from.host, to.host), arrive: far.receive}
	far.out = &flow{wire: n.wire(to.host, from.host), arrive: near.receive}
	n.conns[near] = struct{}{}
	n.conns[far] = struct{}{}
	return near, far
}

func (c *conn) receive(data []byte, end bool) {
	if !c.closed {
		c.unread.Write(data)
	}
	if end {
		c.ended = true
		// Nobody would read the rest, and a real socket drops it when the other end answers with a reset.
		c.out.unsent.Reset()
	}
	c.changed.Broadcast()
}

func (c *conn) reset() {
	c.broken = true
	c.out.unsent.Reset()
	c.changed.Broadcast()
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

func (c *conn) Read(p []byte) (int, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case c.broken:
			return 0, failure("read", syscall.ECONNRESET)
		case passed(c.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case c.unread.Len() > 0:
			return c.unread.Read(p)
		case c.ended:
			return 0, io.EOF
		}
		c.changed.Wait()
	}
}

func (c *conn) Write(p []byte) (int, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	switch {
	case c.closed:
		return 0, net.ErrClosed
	case c.broken, c.ended:
		return 0, failure("write", syscall.EPIPE)
	case passed(c.writeDeadline):
		return 0, os.ErrDeadlineExceeded
	}
	c.out.send(p, false)
	return len(p), nil
}

// SetLinger is that of a [net.TCPConn]: after a call with zero, Close drops what has yet to be sent.
func (c *conn) SetLinger(seconds int) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.abortive = seconds == 0
	return nil
}

// Close lets what was written arrive, and then the end.
func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.close()
	return nil
}

func (c *conn) close() {
	c.closed = true
	delete(c.network.conns, c)
	if c.abortive {
		c.out.unsent.Reset()
	}
	c.out.send(nil, true)
	c.changed.Broadcast()
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetWriteDeadline(t) // It never fails.
	return c.SetReadDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.writeDeadline = t
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.readDeadline = t
	if c.alarm != nil {
		c.alarm.Stop()
	}
	if !t.IsZero() {
		c.alarm = time.AfterFunc(time.Until(t), c.wake)
	}
	return nil
}

func (c *conn) wake() {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	c.changed.Broadcast()
}
