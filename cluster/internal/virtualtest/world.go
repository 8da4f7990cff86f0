// Package virtualtest runs whole servers, workers and clients in virtual time: raft and its transport, TLS, the API and
// the link are the real ones, over an in-memory network and disks that fail on demand. A child process lives on the real clock,
// so workers run functions, also in the place of staged commands.
//
// A schedule of faults follows from its seed, but the order in which goroutines run does not, so a failure may take
// several tries to come again.
package virtualtest

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/internal/network/virtual"
	"github.com/muster/muster/cluster/internal/platform"
	"github.com/muster/muster/cluster/internal/state/disk/disktest"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// hangLimit turns a hang into a failure.
const hangLimit = 3 * time.Hour

// World is a network of hosts. Its methods are for the test's own goroutine.
type World struct {
	T   *testing.T
	Net *virtual.Network
	// Ctx ends with the test, or after some hours of virtual time.
	Ctx context.Context
	// SnapshotBytes is given to the servers that start after it is set.
	SnapshotBytes int64
	// FileLease, unless it is zero, has the servers that are added later keep no spare file for longer than that.
	FileLease time.Duration
	// Servers are in the order in which they were added.
	Servers []*Server

	hosts map[string]bool
	log   journal
}

// Run calls test in a bubble of virtual time, and then closes all that it opened.
func Run(t *testing.T, test func(w *World)) {
	t.Helper()
	warmCodecs(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
		t.Cleanup(cancel)
		w := &World{T: t, Net: virtual.New(), Ctx: ctx, hosts: map[string]bool{}}
		t.Cleanup(func() {
			// Some goroutines of net/http end only at a timeout, and the bubble must be empty when the test returns.
			time.Sleep(5 * time.Minute)
			if t.Failed() {
				t.Log("\n" + w.Log())
			}
		})
		test(w)
	})
}

// warmCodecs has the codecs that the whole process shares make their channels now. A channel that was made inside one
// bubble cannot be used in another.
func warmCodecs(t *testing.T) {
	packed, err := wire.PackValue(wire.ValueBytes, make([]byte, 4096), messages.MaxPackedValue)
	require.NoError(t, err)
	_, _, err = wire.UnpackValue(packed)
	require.NoError(t, err)
}

// Log is all that has been logged so far.
func (w *World) Log() string { return w.log.String() }

// Logger writes to the world's log, which a failed test prints.
func (w *World) Logger(name string) hclog.Logger {
	level := hclog.LevelFromString(os.Getenv("MUSTER_LOG_LEVEL"))
	return hclog.New(&hclog.LoggerOptions{Name: name, Output: &w.log, Level: level, TimeFormat: "15:04:05.000"})
}

// On gives a context in which things are opened on the named host.
func (w *World) On(host string) context.Context { return w.on(host, &disktest.Drive{}, nil) }

func (w *World) on(host string, drive *disktest.Drive, lacks []string) context.Context {
	w.hosts[host] = true
	return platform.With(w.Ctx, platform.Platform{
		Network: w.Net.Host(host), Drive: drive, SnapshotBytes: w.SnapshotBytes, FileLease: w.FileLease, Unloaded: true, Lacks: lacks,
	})
}

// Hosts lists the hosts on which something has been opened.
func (w *World) Hosts() []string { return slices.Sorted(maps.Keys(w.hosts)) }

// SetHost changes the paths between one host and all the others that there are so far.
func (w *World) SetHost(host string, path virtual.Path) {
	for other := range w.hosts {
		if other != host {
			w.Net.Set(host, other, path)
		}
	}
}

// SetServers changes the paths among the servers.
func (w *World) SetServers(path virtual.Path) {
	for i, a := range w.Servers {
		for _, b := range w.Servers[:i] {
			w.Net.Set(a.Host, b.Host, path)
		}
	}
}

// Within fails the test unless the condition comes to hold in that much virtual time.
func (w *World) Within(limit time.Duration, what string, condition func() bool) {
	w.T.Helper()
	for start := time.Now(); !condition(); time.Sleep(max(10*time.Millisecond, time.Since(start)/20)) {
		if time.Since(start) > limit {
			w.T.Fatalf("not within %v: %s", limit, what)
		}
	}
}

// Cluster starts that many servers without workers, on the hosts s1, s2 and so on.
func (w *World) Cluster(count int) []*Server {
	w.T.Helper()
	for range count {
		s := w.NewServer(fmt.Sprintf("s%d", len(w.Servers)+1))
		if first := w.Servers[0]; s != first {
			s.Config.Join = first.Token("server")
		}
		s.Start()
		s.Config.Join = ""
	}
	// On instant paths no time has passed yet, so not even the first heartbeat has been sent.
	time.Sleep(time.Second)
	w.Within(time.Minute, "every server's tokens name every server", func() bool {
		return !slices.ContainsFunc(w.Servers, func(s *Server) bool { return strings.Count(s.Token("client"), port) < len(w.Servers) })
	})
	return w.Servers
}

// Connect opens a client on the named host.
func (w *World) Connect(host string, options ...cluster.ConnectOption) *cluster.Remote {
	w.T.Helper()
	remote, err := cluster.Connect(w.On(host), w.Servers[0].Token("client"), options...)
	require.NoError(w.T, err)
	w.T.Cleanup(func() { require.NoError(w.T, remote.Close()) })
	return remote
}

// Work runs a worker of four cpus, named after its host, until stop is called or the test ends.
func (w *World) Work(host string, funcs ...cluster.Handler) (stop func()) {
	config := cluster.WorkerConfig{
		Token: w.Servers[0].Token("worker"), Name: host, CPUs: 4, Memory: 1 << 30, GPUIDs: []string{},
		Funcs: funcs, Logger: w.Logger(host),
	}
	ctx, cancel := context.WithCancel(w.On(host))
	done := make(chan error, 1)
	go func() { done <- cluster.Work(ctx, config) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(w.T, <-done)
	})
	w.T.Cleanup(stop)
	return stop
}

// journal is a log that is safe for concurrent use.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}
