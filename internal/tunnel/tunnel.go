// Package tunnel lets the command line connect a worker to a node over connections of its own making, such as those inside an
// ssh session. Both ends travel in the context that opens the node or the worker, so the Go API has no field for them.
package tunnel

import (
	"context"
	"net"
	"sync"
)

// Route is how a worker reaches its servers in place of the network.
type Route struct {
	// Dial connects to the server with this address.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Joined is called once, when a leader has first accepted the worker.
	Joined func()
}

type routeKey struct{}

// WithRoute gives a context in which workers are started on the route.
func WithRoute(ctx context.Context, route *Route) context.Context {
	return context.WithValue(ctx, routeKey{}, route)
}

// RouteOf gives nil if the context has no route.
func RouteOf(ctx context.Context) *Route {
	route, _ := ctx.Value(routeKey{}).(*Route)
	return route
}

// DoorAddress stands for a door in its token. No network is asked for it.
const DoorAddress = "private.invalid:1"

// Door lets workers into a private node, which still opens no port. It is a [net.Listener] that only this process can dial.
type Door struct {
	// Token is the workers' token. The node sets it as it opens, and it is good for that one opening.
	Token string

	arrivals chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

// NewDoor makes a door for one node.
func NewDoor() *Door { return &Door{arrivals: make(chan net.Conn), closed: make(chan struct{})} }

// Enter hands a connection to the node, which closes it in the end. If there is an error, the caller must close it.
func (d *Door) Enter(ctx context.Context, conn net.Conn) error {
	select {
	case d.arrivals <- conn:
		return nil
	case <-d.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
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
func (d *Door) Addr() net.Addr { return &net.UnixAddr{Net: "door", Name: DoorAddress} }

type doorKey struct{}

// WithDoor gives a context in which a private node is opened with the door.
func WithDoor(ctx context.Context, door *Door) context.Context {
	return context.WithValue(ctx, doorKey{}, door)
}

// DoorOf gives nil if the context has no door.
func DoorOf(ctx context.Context) *Door {
	door, _ := ctx.Value(doorKey{}).(*Door)
	return door
}
