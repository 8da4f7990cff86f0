package sshpool

import (
	"context"
	"net"
	"sync"
)

// Door is a [net.Listener] that only this process can dial. So workers reach a private node which still opens no port.
type Door struct {
	arrivals chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

// NewDoor makes a door for one node.
func NewDoor() *Door { return &Door{arrivals: make(chan net.Conn), closed: make(chan struct{})} }

// enter hands a connection to the node, which closes it in the end. It closes one that the node does not take.
func (d *Door) enter(ctx context.Context, conn net.Conn) {
	select {
	case d.arrivals <- conn:
	case <-d.closed:
		_ = conn.Close()
	case <-ctx.Done():
		_ = conn.Close()
	}
}

// Accept implements [net.Listener].
func (d *Door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.arrivals:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (d *Door) Close() error {
	d.closing.Do(func() { close(d.closed) })
	return nil
}

// Addr implements [net.Listener].
func (d *Door) Addr() net.Addr { return &net.UnixAddr{Net: "door", Name: "door"} }
