package rpc

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// FrameSize is the largest HTTP/2 frame that either end accepts, and the lowest such limit that the protocol allows. A
// receiver answers only whole frames, so with large ones a slow link would seem silent to the sender.
const FrameSize = 16 << 10

// contentFrameSize is for the content of files on its way to a worker, where each frame costs a switch between goroutines.
// Pieces are sized by the measured rate, so only a fast link carries frames this large.
const contentFrameSize = 256 << 10

// Silence says when a peer is considered frozen or cut off. Any byte from it counts as a sign of life. HTTP/2's own
// rule is not used, because it requires the answer to a particular ping in time, and on a slow link that waits behind
// all the queued data.
type Silence struct {
	// A silent peer is pinged after PingAfter, and given up GiveUpAfter later.
	PingAfter, GiveUpAfter time.Duration
	// QuietReader also gives the peer time to read what was written since it was last heard. That is for third-party
	// HTTP clients, some of which read megabytes without sending anything.
	QuietReader bool
}

// HTTP2 gives settings under which HTTP/2 sends the pings, and leaves the verdict to a [WatchedConn].
func (s Silence) HTTP2() *http.HTTP2Config {
	const never = 365 * 24 * time.Hour
	return &http.HTTP2Config{SendPingTimeout: s.PingAfter, PingTimeout: never, MaxReadFrameSize: FrameSize}
}

// WatchedConn is a socket that knows when its peer was last heard, and how much it has carried.
type WatchedConn struct {
	net.Conn
	opened time.Time
	// heard is when the peer was last heard, as a time since opened. unanswered is the bytes written since then.
	heard, unanswered, carried atomic.Int64

	mu      sync.Mutex
	timer   *time.Timer
	silence Silence
	// pingedSince is the start of the last silence that was long enough for a ping.
	pingedSince time.Duration
	// closed is why the socket was closed, or nil.
	closed error
}

// Watch wraps a socket. It is closed for silence only after [WatchedConn.CloseOn].
func Watch(socket net.Conn) *WatchedConn { return &WatchedConn{Conn: socket, opened: time.Now()} }

func (c *WatchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(int64(time.Since(c.opened)))
		c.unanswered.Store(0)
		c.carried.Add(int64(n))
	}
	return n, c.explain(err)
}

func (c *WatchedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.unanswered.Add(int64(n))
	c.carried.Add(int64(n))
	return n, c.explain(err)
}

func (c *WatchedConn) explain(err error) error {
	if err == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed != nil {
		return c.closed
	}
	return err
}

// DropUnsent has Close throw away what the peer has yet to receive, which the system would otherwise deliver for minutes.
func (c *WatchedConn) DropUnsent() {
	if raw, ok := c.Conn.(interface{ SetLinger(seconds int) error }); ok {
		_ = raw.SetLinger(0) // It fails only if the connection has ended anyway.
	}
}

// Close ends the watch too.
func (c *WatchedConn) Close() error { return c.close(net.ErrClosed) }

func (c *WatchedConn) close(cause error) error {
	c.mu.Lock()
	if c.closed == nil {
		c.closed = cause
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	return c.Conn.Close()
}

// CloseOn closes the socket if the peer falls silent. Only the first call counts.
func (c *WatchedConn) CloseOn(silence Silence) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil || c.closed != nil {
		return
	}
	c.silence = silence
	c.pingedSince = -1
	c.timer = time.AfterFunc(silence.PingAfter, func() {
		if err := c.judge(); err != nil {
			// A request that is given up here is repeated elsewhere. If the system went on sending it, it could arrive once the
			// path is back, and undo a request that its caller has made since.
			c.DropUnsent()
			_ = c.close(err) // Its readers and writers get the cause.
		}
	})
}

// judge fails if the peer has been silent for too long, and otherwise sets the timer for the next look.
func (c *WatchedConn) judge() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	heard := time.Duration(c.heard.Load())
	silent := time.Since(c.opened) - heard
	pingAfter, limit := c.silence.PingAfter, c.silence.PingAfter+c.silence.GiveUpAfter
	var toRead time.Duration
	if c.silence.QuietReader {
		toRead = transferTime(int(c.unanswered.Load()))
	}
	switch {
	case c.closed != nil:
	case silent < pingAfter:
		c.timer.Reset(pingAfter - silent)
	case c.pingedSince != heard:
		// Always give the peer time to answer the ping, so that a pause of this process is not mistaken for the peer's
		// silence.
		c.pingedSince = heard
		c.timer.Reset(max(limit-silent, pingAfter))
	case silent < limit+toRead:
		c.timer.Reset(min(limit+toRead-silent, pingAfter))
	default:
		return fmt.Errorf("it was silent for %v", limit)
	}
	return nil
}
