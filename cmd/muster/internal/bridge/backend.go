package bridge

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

const (
	// lockPatience is how long to wait for the node of a script that was just killed. It gives its jobs ten seconds to stop.
	lockPatience = 15 * time.Second
	lockPoll     = 20 * time.Millisecond
	lockNotice   = 2 * time.Second

	// metaKey marks the workflows of this command. Its value is the fingerprint, if there is one.
	metaKey = "python"
	// layoutKey holds the digest of a map's layout. Under another layout, its results would go to the wrong items.
	layoutKey = "python_layout"
	// scriptEnded is the reason with which work is cancelled once nobody waits for it.
	scriptEnded = "the Python program that submitted it has ended"
)

// backend is where the workflows run.
type backend struct {
	client messages.Client
	close  func() error
	// isPrivate says that the node is this process's, so that no other worker can join it.
	isPrivate, isTemporary bool
}

func (b *bridge) open(ctx context.Context, r *request) (_ event, err error) {
	if r.Op != "open" || r.Protocol != protocol {
		return event{}, fmt.Errorf("the first request must be \"open\", for version %d of the protocol", protocol)
	}
	found, err := findCluster(r)
	if err != nil {
		return event{}, err
	}
	if found != nil {
		b.backend, err = attach(ctx, found)
	} else {
		b.backend, err = b.openPrivate(ctx, r)
	}
	if err != nil {
		return event{}, err
	}
	b.tasks.Go(func() { b.explainWaits(ctx) })
	return event{Scratch: b.scratch, Private: b.isPrivate, Temporary: b.isTemporary}, nil
}

// findCluster gives nil where `muster run` would use a private node.
func findCluster(r *request) (*target.Target, error) {
	if target.HoldsToken(r.Token) {
		return target.OfToken(r.Token, "the token"), nil
	}
	found, err := (&target.Flags{TokenFile: r.Token, Dir: r.Dir}).Find()
	if errors.Is(err, target.ErrNoDefaultDir) || err == nil && !found.IsCluster() {
		return nil, nil
	}
	return found, err
}

func attach(ctx context.Context, found *target.Target) (*backend, error) {
	// The first call gives up soon. Once there is work to lose, calls wait for the servers to return.
	first, err := found.Connect(ctx)
	if err != nil {
		return nil, err
	}
	first.Close()
	session, err := found.Attach(ctx)
	if err != nil {
		return nil, err
	}
	closeSession := func() error {
		session.Close()
		return nil
	}
	return &backend{client: session, close: closeSession}, nil
}

func (b *bridge) openPrivate(ctx context.Context, r *request) (_ *backend, err error) {
	config := cluster.Config{Logger: b.logger, Worker: cluster.WorkerConfig{Commands: true, Slots: r.MaxWorkers}}
	if r.MaxWorkers > runtime.NumCPU() {
		config.Worker.CPUs = float64(r.MaxWorkers)
	}
	if r.Dir == "" {
		config.Dir = filepath.Join(b.scratch, "state")
		config.NoSocket = true
	} else if config.Dir, err = filepath.Abs(r.Dir); err != nil {
		return nil, err
	}
	node, err := b.awaitDirectory(ctx, config)
	if err != nil {
		return nil, err
	}
	closeNode := func() error { return errors.Join(node.Err(), node.Close()) }
	return &backend{client: node, close: closeNode, isPrivate: true, isTemporary: r.Dir == ""}, nil
}

func (b *bridge) awaitDirectory(ctx context.Context, config cluster.Config) (*cluster.Node, error) {
	start := time.Now()
	hasTold := false
	for {
		node, err := b.openNode(ctx, config)
		switch waited := time.Since(start); {
		case !errors.Is(err, cluster.ErrLocked):
			return node, err
		case waited > lockPatience:
			// Only the error names the holder and, where locks do not show between machines, what to delete after a crash.
			return nil, exit.Usage.Errorf("%w; scripts, notebooks and runs can share a directory only if `muster node` is started in it", err)
		case waited > lockNotice && !hasTold:
			b.notify("%s is in use; waiting up to %v for the node there to end", config.Dir, lockPatience)
			hasTold = true
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// openNode first cancels what a crash has left unfinished, on a node with no worker, so that none of it starts for nobody.
// A key revives it.
func (b *bridge) openNode(ctx context.Context, config cluster.Config) (*cluster.Node, error) {
	own, others, err := findUnfinished(ctx, config.Dir)
	if err != nil {
		return nil, err
	}
	if len(own) > 0 {
		if err := cancelWithoutWorker(ctx, config, own); err != nil {
			return nil, err
		}
	}
	node, err := cluster.Open(ctx, config)
	if err == nil && len(others) > 0 {
		b.notify("%s holds unfinished work that is not Python's, such as %s, and that goes on too", config.Dir, report.Title(others[0]))
	}
	return node, err
}

func findUnfinished(ctx context.Context, dir string) (own, others []*messages.WorkflowStatus, err error) {
	archive, err := cluster.Inspect(dir)
	if errors.Is(err, cluster.ErrNoState) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	defer func() { _ = archive.Close() }()
	for status, err := range pages.Workflows(ctx, archive, true) {
		if err != nil {
			return nil, nil, err
		}
		if status.CancelledAt != nil {
			continue
		}
		stored, err := messages.Call(ctx, archive, &messages.GetWorkflowRequest{Workflow: byID(status.Id), WithSpec: true})
		if err != nil {
			return nil, nil, err
		}
		if _, isOwn := stored.Spec.GetMeta()[metaKey]; isOwn {
			own = append(own, status)
		} else {
			others = append(others, status)
		}
	}
	return own, others, nil
}

func cancelWithoutWorker(ctx context.Context, config cluster.Config, workflows []*messages.WorkflowStatus) error {
	config.NoWorker = true
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	refs := make([]*messages.WorkflowRef, len(workflows))
	for i, status := range workflows {
		refs[i] = byID(status.Id)
	}
	return errors.Join(cancelAll(ctx, node, refs), node.Close())
}

func byID(id int64) *messages.WorkflowRef { return &messages.WorkflowRef{Id: id} }
