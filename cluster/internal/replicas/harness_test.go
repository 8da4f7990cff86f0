package replicas_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const lease = 10 * time.Minute

// world stands in for raft and the network around real shelves. A server's id is also its address.
type world struct {
	t       *testing.T
	leader  *replicas.Leader
	depose  func()
	term    uint64
	shelves map[string]*replicas.Shelf
	depots  map[string]*filestore.Depot
	dirs    map[string]string

	mu      sync.Mutex
	servers []replicas.Server
	needed  map[wire.Hash]bool
	reuses  map[wire.Hash]bool
	applied uint64
	stuck   bool
	surveys int
	// trims counts the calls of DropReuses.
	trims int
	// before may hold up or fail a request to another server.
	before func(ctx context.Context, to string, request proto.Message) error
}

func run(t *testing.T, servers string, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, shelves: map[string]*replicas.Shelf{}, depots: map[string]*filestore.Depot{}, dirs: map[string]string{},
			needed: map[wire.Hash]bool{}, reuses: map[wire.Hash]bool{}, depose: func() {},
		}
		for _, id := range servers {
			w.add(string(id), true, 0)
		}
		defer func() { w.depose() }()
		test(w)
	})
}

func (w *world) change(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.applied++
}

func (w *world) add(id string, voter bool, limit int64) {
	dir := w.t.TempDir()
	var shelf *replicas.Shelf
	config := filestore.Config{Limit: limit, Drive: &disktest.Drive{}, Dropped: func(wire.Hash) { shelf.NoteLoss() }}
	depot := filestore.NewDepot(dir, filestore.NewDisk(dir, config), config)
	w.t.Cleanup(depot.Close)
	shelf = replicas.NewShelf(id, depot, true)
	w.change(func() {
		w.shelves[id], w.depots[id], w.dirs[id] = shelf, depot, dir
		w.servers = append(w.servers, replicas.Server{ID: id, Address: id, Voter: voter})
	})
}

// lead ends the term, and begins one of that server.
func (w *world) lead(id string, config replicas.Config) {
	w.depose()
	w.term++
	config.Cluster, config.Shelf, config.Term, config.Logger = w, w.shelves[id], w.term, hclog.NewNullLogger()
	life, end := context.WithCancel(w.t.Context())
	w.leader = replicas.NewLeader(life, config)
	var running sync.WaitGroup
	running.Go(w.leader.Run)
	w.depose = func() {
		end()
		running.Wait()
	}
}

func (w *world) intercept(before func(ctx context.Context, to string, request proto.Message) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.before = before
}

// down leaves only these servers down.
func (w *world) down(ids ...string) {
	w.intercept(func(_ context.Context, to string, _ proto.Message) error {
		if slices.Contains(ids, to) {
			return errors.New("connection refused")
		}
		return nil
	})
}

func (w *world) Call(ctx context.Context, address string, request proto.Message, receive func(proto.Message) error) error {
	w.mu.Lock()
	before, shelf := w.before, w.shelves[address]
	w.mu.Unlock()
	if before != nil {
		if err := before(ctx, address, request); err != nil {
			return err
		}
	}
	return shelf.Serve(ctx, request.(replicas.Request), receive)
}

func (w *world) Servers() []replicas.Server {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.servers)
}

func (w *world) Applied() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.applied
}

func (w *world) Waiting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stuck
}

func (w *world) Needed(visit func(wire.Hash)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.surveys++
	for hash := range w.needed {
		visit(hash)
	}
	return nil
}

func (w *world) DropReuses(_ context.Context, gone func(wire.Hash) bool) error {
	w.mu.Lock()
	w.trims++
	hashes := slices.Collect(maps.Keys(w.reuses))
	w.mu.Unlock()
	for _, hash := range hashes {
		if gone(hash) {
			w.change(func() { delete(w.reuses, hash) })
		}
	}
	return nil
}

func (w *world) Barrier(context.Context) error { return nil }
func (w *world) Stages() bool                  { return true }
func (w *world) Lease() (time.Duration, error) { return lease, nil }

func hashOf(content string) wire.Hash { return sha256.Sum256([]byte(content)) }

func filesOf(contents []string) (files []transfer.File) {
	for _, content := range contents {
		files = append(files, transfer.File{Hash: hashOf(content), Size: int64(len(content))})
	}
	return files
}

func (w *world) trySend(contents ...string) error {
	byHash := map[wire.Hash]string{}
	for _, content := range contents {
		byHash[hashOf(content)] = content
	}
	open := func(file transfer.File, offset int64) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewBufferString(byHash[file.Hash][offset:])), nil
	}
	return transfer.Push(w.t.Context(), w.leader.Send, filesOf(contents), open, transfer.Options{})
}

func (w *world) send(contents ...string) {
	w.t.Helper()
	require.NoError(w.t, w.trySend(contents...))
}

// submit sends files, and has a workflow need them.
func (w *world) submit(contents ...string) {
	w.t.Helper()
	w.send(contents...)
	w.change(func() {
		for _, content := range contents {
			w.needed[hashOf(content)] = true
		}
	})
}

type discarding struct{ io.Writer }

func (discarding) Keep() error { return nil }
func (discarding) Discard()    {}

// read checks the content against its hash.
func (w *world) read(content string) error {
	create := func(transfer.File) (transfer.Target, error) { return discarding{io.Discard}, nil }
	return transfer.Pull(w.t.Context(), w.leader.Read, filesOf([]string{content}), create, transfer.Options{})
}

func (w *world) path(id, content string) string {
	return filepath.Join(w.dirs[id], "files", "stored", hashOf(content).String())
}

// holders names the servers that have a sound copy, once all has come to rest.
func (w *world) holders(content string) (ids string) {
	synctest.Wait()
	for _, id := range slices.Sorted(maps.Keys(w.dirs)) {
		if stored, err := os.ReadFile(w.path(id, content)); err == nil && string(stored) == content {
			ids += id
		}
	}
	return ids
}

func (w *world) overwrite(id, content, with string) {
	require.NoError(w.t, os.Remove(w.path(id, content)))
	require.NoError(w.t, os.WriteFile(w.path(id, content), []byte(with), 0o600))
}

func requireRefusal(t *testing.T, err error, code messages.Refusal_Code, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.Equal(t, code, messages.CodeOf(err), "%v", err)
}
