//go:build unix

package scenarios

import (
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// relay is a network between a server and those who dial the relay's address in place of its own.
type relay struct {
	address string
	// drops is asked before each piece of a reply is passed on. If it says so, the connection closes instead.
	drops func() bool
	dials atomic.Int32

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func (l lab) newRelay(to *server, drops func() bool) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(l, err)
	r := &relay{address: listener.Addr().String(), drops: drops}
	var copiers sync.WaitGroup
	copiers.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far := r.dial(near, to.address); far != nil {
				copiers.Go(func() { _, _ = io.Copy(far, near); _ = far.Close() })
				copiers.Go(func() { r.passReplies(far, near); _ = near.Close() })
			}
		}
	})
	l.Cleanup(func() {
		_ = listener.Close()
		r.setDown(true)
		copiers.Wait()
	})
	return r
}

func (r *relay) dial(near net.Conn, address string) net.Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dials.Add(1)
	if !r.down {
		if far, err := net.Dial("tcp", address); err == nil {
			r.conns = append(r.conns, near, far)
			return far
		}
	}
	_ = near.Close()
	return nil
}

func (r *relay) passReplies(far, near net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := far.Read(buffer)
		if err != nil || r.drops != nil && r.drops() {
			return
		}
		if _, err := near.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// startWait gives a wait that will outlast a failure. Its first connection only looks, and gives up within seconds.
func (l lab) startWait(through *server, id string) *process {
	r := l.newRelay(through, nil)
	wait := l.start("wait", id, "--server", r.address)
	l.until("the wait has made its second connection", func() bool { return r.dials.Load() >= 2 })
	return wait
}

// setDown closes every connection, and says whether new ones are refused.
func (r *relay) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.down, r.conns = down, nil
}
