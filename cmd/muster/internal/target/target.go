// Package target finds the cluster, or the directory, that a command is about.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/s3"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// shortPatience is longer than an election, but short enough to tell a person soon that nothing answers.
const shortPatience = 4 * time.Second

// Target is a token, or a directory that may hold one.
type Target struct {
	// Dir is empty if a token was given.
	Dir string
	// Origin says where the token comes from, for people.
	Origin string

	token   string
	servers []string
	// isProject says that Dir holds the latest private run of a project.
	isProject bool
	// wasPrivate says that a private node has answered in Dir.
	wasPrivate bool
}

// IsCluster reports whether a token was given, or a node is running in the directory. A token file that a
// stopped node left behind does not count.
func (t *Target) IsCluster() bool {
	if t.Dir == "" || len(t.servers) > 0 {
		return true
	}
	return t.token != "" && t.isHeld()
}

// isHeld reports whether a node is running in the directory.
func (t *Target) isHeld() bool {
	archive, err := cluster.Inspect(t.Dir)
	if err == nil {
		_ = archive.Close()
	}
	return errors.Is(err, cluster.ErrLocked)
}

// Session is an open way to a cluster's state.
type Session struct {
	messages.Client
	// StoppedDir is set if the state is read from a directory whose node is not running.
	StoppedDir string
	// Private says that it leads to a private node, through the socket in its directory.
	Private bool

	close func() error
}

// Close may be called again. It has nothing to report: a session holds no data that is not yet stored.
func (s *Session) Close() { _ = s.close() }

// Read opens the cluster or, if no node is running in the directory, the directory itself. A stopped server's
// copy is the last resort while its cluster has others, since they may have gone on without it.
func (t *Target) Read(ctx context.Context) (*Session, error) {
	if t.Dir == "" || len(t.servers) > 0 {
		return t.Connect(ctx)
	}
	if namesSeveralServers(t.token) && !t.IsCluster() {
		if session := t.others(ctx); session != nil {
			return session, nil
		}
	}
	archive, err := cluster.Inspect(t.Dir)
	switch {
	case err == nil:
		archive.UseFiles(func(location string) (cluster.FileStore, error) { return s3.New(s3.Config{URL: location}) })
		return &Session{Client: archive, StoppedDir: t.Dir, close: sync.OnceValue(archive.Close)}, nil
	case errors.Is(err, cluster.ErrLocked), errors.Is(err, cluster.ErrNoState):
		return t.Connect(ctx)
	}
	return nil, err
}

// others connects to the cluster's other servers. It returns nil unless those that are running have a leader.
func (t *Target) others(ctx context.Context) *Session {
	session, err := t.Connect(ctx)
	if err != nil {
		return nil
	}
	if _, err := messages.Call(ctx, session, &messages.ListWorkflowsRequest{PageSize: 1}); err != nil {
		session.Close()
		return nil
	}
	return session
}

// Connect opens the cluster for calls that give up within seconds.
func (t *Target) Connect(ctx context.Context) (*Session, error) {
	return t.connect(ctx, shortPatience)
}

// Attach opens the cluster for calls that wait minutes for its servers to come back.
func (t *Target) Attach(ctx context.Context) (*Session, error) { return t.connect(ctx, 0) }

func (t *Target) connect(ctx context.Context, patience time.Duration) (*Session, error) {
	if t.token == "" {
		return t.connectPrivate(ctx, patience)
	}
	remote, err := cluster.Connect(ctx, t.token, cluster.Servers(t.servers...), cluster.Patience(patience))
	switch {
	case err == nil:
		return &Session{Client: remote, close: sync.OnceValue(remote.Close)}, nil
	case errors.Is(err, cluster.ErrUnreachable) && t.Dir != "" && !t.IsCluster():
		return nil, fmt.Errorf("no node is running in %s, and %w; start it with: %s",
			t.Dir, err, terminal.ShellLine("muster", "node", "--dir", t.Dir))
	case errors.Is(err, cluster.ErrUnreachable) && t.Dir != "" && len(t.servers) == 0:
		return nil, fmt.Errorf("%w; %s is held by a node that does not answer there", err, t.Dir)
	case errors.Is(err, cluster.ErrUnreachable):
		return nil, fmt.Errorf("%w; check that the cluster of %s is running, or give its address with --server", err, t.Origin)
	}
	return nil, fmt.Errorf("%s: %w", t.Origin, err)
}

// connectPrivate reaches the private node that holds the directory, if one does.
func (t *Target) connectPrivate(ctx context.Context, patience time.Duration) (*Session, error) {
	if len(t.servers) > 0 {
		return nil, t.explainNoToken()
	}
	// A command that was attached to a run may get here just after its end, and can still read the rest.
	if !t.wasPrivate && !t.isHeld() {
		return nil, t.explainNoToken()
	}
	remote, err := cluster.ConnectPrivate(ctx, t.Dir, cluster.Patience(cmp.Or(patience, shortPatience)))
	if errors.Is(err, cluster.ErrUnreachable) {
		return nil, fmt.Errorf("%s is held by a node that is still starting, or by a private one that does not answer "+
			"because it is suspended, on another machine or of an older release: %w", t.Dir, err)
	} else if err != nil {
		return nil, err
	}
	t.wasPrivate = true
	return &Session{Client: remote, Private: true, close: sync.OnceValue(remote.Close)}, nil
}

func (t *Target) explainNoToken() error {
	archive, err := cluster.Inspect(t.Dir)
	switch {
	case len(t.servers) > 0:
		err = exit.Usage.Errorf("--server needs a token, and %s holds none; give --token FILE or set %s", t.Dir, TokenVariable)
	case errors.Is(err, cluster.ErrLocked):
		err = fmt.Errorf("a node has just started in %s; try again", t.Dir)
	case errors.Is(err, cluster.ErrNoState):
		err = exit.Unreachable.Errorf("there is no cluster and no earlier run in %s; "+
			"give --dir or --token, or start a cluster with `muster node`", t.Dir)
	case t.isProject && err == nil:
		err = exit.Unreachable.Errorf("%s holds only the last private run, and nothing is running there; "+
			"repeat `muster run`, which does what is needed, or name a cluster with --dir or --token", t.Dir)
	default:
		err = cmp.Or(err, exit.Unreachable.Errorf("no node is running in %s; "+
			"go on with its work by repeating `muster run` with --resume, or serve it with: %s",
			// A private node keeps everything, and a server would at once forget what is over 30 days old.
			t.Dir, terminal.ShellLine("muster", "node", "--dir", t.Dir, "--keep", "forever")))
	}
	if archive != nil {
		_ = archive.Close()
	}
	return err
}
