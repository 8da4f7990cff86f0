package credentials

import (
	"context"
	"sync"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

// Ring holds a running server's current keys, which change when a token is rotated. It is safe for
// concurrent use.
type Ring struct {
	mu      sync.Mutex
	keys    *Keys
	lives   map[Kind]life
	changed chan struct{}
}

type life struct {
	context.Context
	end context.CancelCauseFunc
}

// Pass is a token that has been accepted.
type Pass struct {
	Kind Kind
	// Life ends, with a refusal as its cause, when the token is replaced.
	Life context.Context
}

// NewRing starts from the keys in a server's directory.
func NewRing(keys *Keys) *Ring {
	r := &Ring{keys: keys, lives: map[Kind]life{}, changed: make(chan struct{})}
	for _, kind := range kinds() {
		r.renew(kind)
	}
	return r
}

func (r *Ring) renew(kind Kind) {
	ctx, end := context.WithCancelCause(context.Background())
	r.lives[kind] = life{ctx, end}
}

// Keys gives the current keys.
func (r *Ring) Keys() *Keys {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys
}

// Changed gives a channel that closes when a token is next replaced. Take it before reading the keys.
func (r *Ring) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

// Learn replaces each token for which rotations has a later number.
func (r *Ring) Learn(rotations *protocol.Rotations) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.keys
	r.keys = old.With(rotations)
	if r.keys == old {
		return
	}
	for _, kind := range kinds() {
		if numberOf(r.keys.Rotations(), kind) != numberOf(old.Rotations(), kind) {
			r.lives[kind].end(messages.Refuse(messages.Refusal_CODE_DENIED,
				"the %s token has been replaced; copy %[1]s.token again from a server's directory", kind))
			r.renew(kind)
		}
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

// Admit accepts a current token. It also accepts one from a later rotation that this server has missed,
// which then becomes the current one.
func (r *Ring) Admit(token string) (Pass, error) {
	pass, err := r.check(token)
	if err != nil {
		r.Learn(r.Keys().ProvedBy(token))
		return r.check(token)
	}
	return pass, nil
}

func (r *Ring) check(token string) (Pass, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kind, err := r.keys.Authenticate(token)
	return Pass{kind, r.lives[kind].Context}, err
}
