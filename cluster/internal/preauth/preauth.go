// Package preauth bounds the connections that have yet to show who they are from.
//
// When it is full the oldest is closed. Making new ones wait would let idle connections keep everyone out, and taking
// them all would use up the file descriptors that the store needs.
package preauth

import (
	"container/list"
	"net"
	"sync"
)

// Limiter is safe for concurrent use.
type Limiter struct {
	size int

	mu sync.Mutex
	// waiting has the oldest connection first.
	waiting list.List
	places  map[net.Conn]*list.Element
}

// New makes a limiter for this many connections.
func New(size int) *Limiter { return &Limiter{size: size, places: map[net.Conn]*list.Element{}} }

// Enter adds a connection, whose Close must not block.
func (l *Limiter) Enter(conn net.Conn) {
	if oldest := l.makeRoom(conn); oldest != nil {
		_ = oldest.Close()
	}
}

func (l *Limiter) makeRoom(conn net.Conn) (oldest net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.places[conn] = l.waiting.PushBack(conn)
	if len(l.places) > l.size {
		oldest = l.waiting.Remove(l.waiting.Front()).(net.Conn)
		delete(l.places, oldest)
	}
	return oldest
}

// Leave removes a connection that has authenticated or closed, if it is still there.
func (l *Limiter) Leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if place := l.places[conn]; place != nil {
		l.waiting.Remove(place)
		delete(l.places, conn)
	}
}
