// Package network is the seam through which servers, workers and clients open connections, so that tests can run all of
// them over the in-memory network of package virtual.
package network

import (
	"context"
	"errors"
	"net"
)

// Network is one machine's way onto a network. Addresses are HOST:PORT.
type Network interface {
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// TCP is the machine's real network.
type TCP struct{}

// Listen implements [Network].
func (TCP) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

// Dial implements [Network].
func (TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Outbound is a network that can only be dialled, by this function.
type Outbound func(ctx context.Context, address string) (net.Conn, error)

// Listen implements [Network].
func (Outbound) Listen(string) (net.Listener, error) { return nil, errors.ErrUnsupported }

// Dial implements [Network].
func (o Outbound) Dial(ctx context.Context, address string) (net.Conn, error) { return o(ctx, address) }
