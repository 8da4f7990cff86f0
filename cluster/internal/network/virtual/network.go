// Package virtual is an in-memory network with rates, delays and cuts, for tests that run inside [testing/synctest].
//
// Each direction between two hosts is one wire, whose connections take turns a packet at a time, as TCP's share a
// bottleneck. A write never blocks, as if the socket's buffer had no end. That is the worst case for code that takes a
// finished write for progress. It is also the only way that synctest allows: TLS and HTTP/2 hold a mutex while they
// write, and virtual time stands still while any goroutine waits for a mutex.
package virtual

import (
	"sync"
	"time"
)

// Path describes the way from one host to another. The zero value is instant.
type Path struct {
	// Rate is in bytes a second. Zero means no limit.
	Rate int
	// Delay is for one way.
	Delay time.Duration
	// Cut holds everything back until the path is changed, as TCP does by sending it again.
	Cut bool
}

// Network is safe for concurrent use. Make it inside the bubble that uses it.
type Network struct {
	// mu guards the network and all its wires, listeners and connections.
	mu        sync.Mutex
	wires     map[route]*wire
	listeners map[address]*listener
	conns     map[*conn]struct{}
	lastPort  int
}

type route struct{ from, to string }

// New makes a network in which every path is instant.
func New() *Network {
	return &Network{
		wires:     map[route]*wire{},
		listeners: map[address]*listener{},
		conns:     map[*conn]struct{}{},
		lastPort:  32767,
	}
}

// Host gives the network as the host of that name sees it.
func (n *Network) Host(name string) *Host { return &Host{network: n, name: name} }

// Set changes the path in both directions, for the connections that are open too.
func (n *Network) Set(a, b string, path Path) {
	n.SetOneWay(a, b, path)
	n.SetOneWay(b, a, path)
}

// SetOneWay changes the path in one direction.
func (n *Network) SetOneWay(from, to string, path Path) {
	n.mu.Lock()
	defer n.mu.Unlock()
	w := n.wire(from, to)
	w.path = path
	w.transmit()
}

// Reset breaks every connection between two hosts at once, and drops what was on its way.
func (n *Network) Reset(a, b string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if hosts := (route{c.local.host, c.remote.host}); hosts == (route{a, b}) || hosts == (route{b, a}) {
			c.reset()
		}
	}
}

// Carried is how many bytes have left one host for another.
func (n *Network) Carried(from, to string) int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.wire(from, to).carried
}

func (n *Network) wire(from, to string) *wire {
	key := route{from, to}
	if n.wires[key] == nil {
		n.wires[key] = &wire{network: n}
	}
	return n.wires[key]
}
