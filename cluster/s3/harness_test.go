//go:build unix

package s3_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/s3store/s3test"
	"github.com/muster/muster/cluster/s3"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestMain(m *testing.M) {
	cluster.Main()
	m.Run()
}

// newBucket gives an empty prefix on the S3 server. Without one it gives a stand-in, since what a cluster does with a bucket
// does not depend on the protocol.
func newBucket(t *testing.T) cluster.FileStore {
	if !s3test.Given() {
		return filestore.HandleOf(&standIn{Store: filestore.NewDisk(t.TempDir(), filestore.Config{}), location: "s3://stand-in/" + rand.Text()})
	}
	files, err := s3.New(s3.Config(s3test.Config(t)))
	require.NoError(t, err)
	return files
}

type standIn struct {
	filestore.Store
	location string
	mu       sync.Mutex
	marker   filestore.Marker
}

func (s *standIn) OpenRange(ctx context.Context, hash wire.Hash, offset, _ int64) (io.ReadCloser, int64, error) {
	return s.Open(ctx, hash, offset)
}

func (s *standIn) Marker(ctx context.Context) (filestore.Marker, error) {
	return s.CreateMarker(ctx, filestore.Marker{})
}

func (s *standIn) CreateMarker(_ context.Context, marker filestore.Marker) (filestore.Marker, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.marker.Cluster == "" {
		s.marker = marker
	}
	return s.marker, nil
}

func (s *standIn) ReplaceMarker(_ context.Context, marker filestore.Marker) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.marker = marker
	return nil
}

func (s *standIn) Location() string                              { return s.location }
func (s *standIn) AbortUploads(context.Context, time.Time) error { return nil }
func (s *standIn) CloseIdle()                                    {}

// lookalike is another store under the name of a first, as a wrong endpoint gives.
type lookalike struct {
	filestore.Bucket
	location string
}

func (l lookalike) Location() string { return l.location }

// down is a store that cannot be reached.
type down struct{ filestore.Bucket }

func (down) Marker(context.Context) (filestore.Marker, error) {
	return filestore.Marker{}, messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "cannot reach the store")
}

type node struct {
	*cluster.Node
	config cluster.Config
	log    *transcript
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func try(t *testing.T, config cluster.Config) (n node, err error) {
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	n.log = &transcript{}
	config.Logger = hclog.New(&hclog.LoggerOptions{Output: n.log})
	config.Worker = cluster.WorkerConfig{Commands: true, GPUIDs: []string{}, CacheDir: t.TempDir()}
	if n.Node, err = cluster.Open(testContext(t), config); err != nil {
		return n, err
	}
	t.Cleanup(func() { _ = n.Close() })
	n.config = config
	n.config.Listen = n.Addr()
	n.config.Join = ""
	return n, nil
}

func open(t *testing.T, config cluster.Config) node {
	t.Helper()
	n, err := try(t, config)
	require.NoError(t, err)
	return n
}

func refused(t *testing.T, config cluster.Config, words string) {
	t.Helper()
	n, err := try(t, config)
	if err == nil {
		// One server of several may learn of the cluster's choice only after it has started.
		select {
		case <-n.Done():
			err = n.Err()
		case <-testContext(t).Done():
		}
	}
	require.ErrorContains(t, err, words)
}

func server(files cluster.FileStore) cluster.Config {
	return cluster.Config{Listen: "127.0.0.1:0", Files: files, Settings: &messages.Settings{MinQuality: proto.Float64(0)}}
}

func (n node) token(t *testing.T, kind string) string {
	token, err := os.ReadFile(filepath.Join(n.config.Dir, kind+".token"))
	require.NoError(t, err)
	return string(token)
}

func (n node) joiner(t *testing.T, files cluster.FileStore) cluster.Config {
	return cluster.Config{Listen: "127.0.0.1:0", Files: files, NoWorker: true, Join: n.token(t, "server")}
}

// with gives the configuration that restarts the node with another store.
func (n node) with(files cluster.FileStore) cluster.Config {
	config := n.config
	config.Files = files
	return config
}

// submitDouble submits a staged workflow that reads the content, and makes a file that holds it twice.
func submitDouble(t *testing.T, client cluster.Client, content []byte) (*cluster.Run, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "once"), content, 0o600))
	w := cluster.NewWorkflow("double")
	w.Shell("cat once once > twice", cluster.Dir(dir), cluster.Outputs("twice"))
	return w.Submit(testContext(t), client, cluster.Stage())
}

func double(t *testing.T, client cluster.Client, content []byte) int64 {
	t.Helper()
	run, err := submitDouble(t, client, content)
	require.NoError(t, err)
	require.NoError(t, run.Wait(testContext(t)))
	dir := t.TempDir()
	require.NoError(t, run.Fetch(testContext(t), dir))
	twice, err := os.ReadFile(filepath.Join(dir, "twice"))
	require.NoError(t, err)
	require.True(t, bytes.Equal(bytes.Repeat(content, 2), twice))
	return run.ID()
}

// serves reports whether the cluster has a file with this content.
func serves(t *testing.T, client cluster.Client, content []byte) bool {
	t.Helper()
	hash := sha256.Sum256(content)
	response, err := messages.Call(testContext(t), client, &messages.ReadFilesRequest{Files: []*messages.FilePosition{{Hash: hash[:]}}})
	if messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS {
		return false
	}
	require.NoError(t, err)
	return bytes.HasPrefix(content, response.Pieces[0].Data)
}

func backUp(t *testing.T, from cluster.Client, withFiles bool) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	_, err := cluster.Backup(testContext(t), from, &messages.BackupRequest{WithFiles: withFiles}, path)
	require.NoError(t, err)
	return path
}
