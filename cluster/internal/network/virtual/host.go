package virtual

import (
	"context"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
)

// Host is one machine of a [Network]. It implements the interface of package network.
type Host struct {
	network *Network
	name    string
}

type address struct{ host, port string }

func (address) Network() string  { return "tcp" }
func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

func failure(op string, errno syscall.Errno) error {
	return &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, errno)}
}

func (h *Host) freePort() address {
	h.network.lastPort++
	return address{h.name, strconv.Itoa(h.network.lastPort)}
}

// Listen takes only the port from the address. Port 0 picks a free one.
func (h *Host) Listen(at string) (net.Listener, error) {
	_, port, err := net.SplitHostPort(at)
	if err != nil {
		return nil, err
	}
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &listener{network: n, address: address{h.name, port}, changed: sync.NewCond(&n.mu)}
	if port == "0" {
		l.address = h.freePort()
	}
	if n.listeners[l.address] != nil {
		return nil, failure("bind", syscall.EADDRINUSE)
	}
	n.listeners[l.address] = l
	return l, nil
}

// Dial takes one round trip, and waits while either direction is cut.
func (h *Host) Dial(ctx context.Context, to string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(to)
	if err != nil {
		return nil, err
	}
	if err := h.network.signal(ctx, h.name, host); err != nil {
		return nil, err
	}
	if err := h.network.signal(ctx, host, h.name); err != nil {
		return nil, err
	}
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[address{host, port}]
	if l == nil {
		return nil, failure("connect", syscall.ECONNREFUSED)
	}
	near, far := n.connect(h.freePort(), l.address)
	l.backlog = append(l.backlog, far)
	l.changed.Broadcast()
	return near, nil
}

// signal returns once an empty packet has got from one host to another.
func (n *Network) signal(ctx context.Context, from, to string) error {
	arrived := make(chan struct{})
	n.mu.Lock()
	f := &flow{wire: n.wire(from, to), arrive: func([]byte, bool) { close(arrived) }}
	f.send(nil, true)
	n.mu.Unlock()
	select {
	case <-arrived:
		return nil
	case <-ctx.Done():
		return &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
	}
}

type listener struct {
	network *Network
	address address
	changed *sync.Cond
	backlog []*conn
	closed  bool
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Accept() (net.Conn, error) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	for len(l.backlog) == 0 && !l.closed {
		l.changed.Wait()
	}
	if l.closed {
		return nil, net.ErrClosed
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.closed {
		return net.ErrClosed
	}
	l.closed = true
	delete(l.network.listeners, l.address)
	for _, c := range l.backlog {
		c.close()
	}
	l.changed.Broadcast()
	return nil
}
