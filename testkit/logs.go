package testkit

import (
	"slices"
	"sync"

	"github.com/muster/muster/messages"
)

// logs holds the output of a pool's attempts. It has a lock because functions write to it out of their turn.
type logs struct {
	mu     sync.Mutex
	pieces map[uint64][]*messages.ReadLogResponse
}

func (l *logs) add(attempt uint64, stderr bool, data []byte) {
	if len(data) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pieces == nil {
		l.pieces = map[uint64][]*messages.ReadLogResponse{}
	}
	pieces := l.pieces[attempt]
	piece := &messages.ReadLogResponse{Stderr: stderr, Data: slices.Clone(data), NextOffset: endOf(pieces) + int64(len(data))}
	l.pieces[attempt] = append(pieces, piece)
}

func (l *logs) of(attempt uint64) []*messages.ReadLogResponse {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pieces[attempt]
}

func (l *logs) size(attempt uint64) int64 { return endOf(l.of(attempt)) }

func endOf(pieces []*messages.ReadLogResponse) int64 {
	if len(pieces) == 0 {
		return 0
	}
	return pieces[len(pieces)-1].NextOffset
}
