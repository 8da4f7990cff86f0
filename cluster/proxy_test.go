package cluster_test

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy stands between a client or a worker and a server, as a network that fails on demand.
type proxy struct {
	address string
	// mute discards what the server sends, and down refuses new connections.
	mute, down atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

func newProxy(t *testing.T, server string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{address: listener.Addr().String()}
	var pumps sync.WaitGroup
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far := p.dial(near, server); far != nil {
				pumps.Go(func() { pump(near, far, new(atomic.Bool)) })
				pumps.Go(func() { pump(far, near, &p.mute) })
			}
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		p.cut()
		pumps.Wait()
	})
	return p
}

func (p *proxy) dial(near net.Conn, server string) net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.down.Load() {
		if far, err := net.Dial("tcp", server); err == nil {
			p.conns = append(p.conns, near, far)
			return far
		}
	}
	_ = near.Close()
	return nil
}

func pump(from, to net.Conn, discard *atomic.Bool) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && !discard.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// cut closes every connection, and ends the muting.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
	p.mute.Store(false)
}

// frozenServer gives an address that takes connections and says nothing, as a stopped process does.
func frozenServer(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}
