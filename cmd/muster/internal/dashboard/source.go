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
// while requests use it, since that keeps a node from starting there.
type Tracker struct {
	flags *target.Flags

	// turn guards current and its users. It is a channel so that a request can give up waiting for a slow open.
	turn    chan struct{}
	current *loan
}

// loan is a session that requests share. Once it is no longer current, the last of them closes it.
type loan struct {
	*target.Session
	users int
}

// Track opens nothing yet.
func Track(flags *target.Flags) *Tracker { return &Tracker{flags: flags, turn: make(chan struct{}, 1)} }

// Lend is a [Source].
func (t *Tracker) Lend(ctx context.Context, use func(client messages.Client, stopped bool) error) (err error) {
	l, err := t.borrow(ctx)
	if err != nil {
		return err
	}
	defer func() { t.giveBack(l, !l.outlasts(err)) }()
	return use(l, l.StoppedDir != "")
}

// outlasts reports whether the session is of use after a request that ended with err. A private node's is not, as it would
// go on to read the directory once the node has gone, without saying so. One that is denied has a token that was rotated.
func (l *loan) outlasts(err error) bool {
	lost := errors.Is(err, cluster.ErrUnreachable) || messages.CodeOf(err) == messages.Refusal_CODE_DENIED
	return !lost && !l.Private && l.StoppedDir == ""
}

func (t *Tracker) borrow(ctx context.Context) (*loan, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t.current == nil {
		// The token is read anew, since it may have been rotated, or a node that has started since may have written another.
		found, err := t.flags.Find()
		if err != nil {
			return nil, err
		}
		session, err := found.Read(ctx)
		if err != nil {
			return nil, err
		}
		t.current = &loan{Session: session}
	}
	t.current.users++
	return t.current, nil
}

func (t *Tracker) giveBack(l *loan, retire bool) {
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	if retire && l == t.current {
		t.current = nil
	}
	l.users--
	if l.users == 0 && l != t.current {
		l.Close()
	}
}

// Close ends the connection, if there is one.
func (t *Tracker) Close() {
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	if t.current != nil {
		t.current.Close()
		t.current = nil
	}
}
