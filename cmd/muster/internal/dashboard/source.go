package dashboard

import (
	"context"
	"errors"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// Source lends a way to the cluster for the length of one request. stopped says that the client reads a directory whose
// node is not running.
type Source func(ctx context.Context, use func(client messages.Client, stopped bool) error) error

// Fixed is the source that always lends one client.
func Fixed(client messages.Client) Source {
	return func(_ context.Context, use func(messages.Client, bool) error) error { return use(client, false) }
}

// Tracker follows a cluster or a directory as its node stops and starts. It keeps a connection, but holds a directory only
// during a request, since that keeps a node from starting there.
type Tracker struct {
	flags *target.Flags

	// turn is held to read or replace connected. It is a channel so that a request can give up waiting.
	turn      chan struct{}
	connected *target.Session
}

// Track opens nothing yet.
func Track(flags *target.Flags) *Tracker { return &Tracker{flags: flags, turn: make(chan struct{}, 1)} }

// Lend is a [Source].
func (t *Tracker) Lend(ctx context.Context, use func(client messages.Client, stopped bool) error) error {
	session, err := t.open(ctx)
	if err != nil {
		return err
	}
	if session.StoppedDir != "" {
		defer session.Close()
		return use(session, true)
	}
	if err = use(session, false); errors.Is(err, cluster.ErrUnreachable) {
		t.drop(session)
	}
	return err
}

func (t *Tracker) open(ctx context.Context) (*target.Session, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t.connected != nil {
		return t.connected, nil
	}
	// The token is read anew, since a node that has started since may have written another.
	found, err := t.flags.Find()
	if err != nil {
		return nil, err
	}
	session, err := found.Read(ctx)
	if err == nil && session.StoppedDir == "" {
		t.connected = session
	}
	return session, err
}

// drop closes the connection if it is session, or if session is nil.
func (t *Tracker) drop(session *target.Session) {
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	if t.connected != nil && (session == nil || session == t.connected) {
		t.connected.Close()
		t.connected = nil
	}
}

// Close ends the connection, if there is one.
func (t *Tracker) Close() { t.drop(nil) }
