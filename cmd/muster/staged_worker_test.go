//go:build unix

package main

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// narrows lies between a server and its workers. It counts what they are sent, and holds up a connection that has carried a
// megabyte until it is opened.
type narrows struct {
	address string
	sent    atomic.Int64
	opened  chan struct{}
	open    func()
}

// startBehindNarrows starts a server that has no worker, and that workers reach only through the narrows.
func (b bench) startBehindNarrows(flags ...string) *narrows {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	n := &narrows{address: listener.Addr().String(), opened: make(chan struct{})}
	n.open = sync.OnceFunc(func() { close(n.opened) })
	b.Cleanup(func() {
		n.open()
		_ = listener.Close()
	})
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, spare.Close())
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go n.carry(near, spare.Addr().String())
		}
	}()
	b.startLogged("node.log", append([]string{
		"node", "--dir", "node", "--listen", spare.Addr().String(), "--advertise", n.address,
		"--no-worker", "--min-quality", "0", "--heartbeat-interval", "100ms",
	}, flags...)...)
	b.until("the node serves", func() bool { return strings.Contains(b.read("node.log"), "serving on") })
	return n
}

func (n *narrows) carry(near net.Conn, server string) {
	defer func() { _ = near.Close() }()
	far, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	first, err := io.CopyN(near, far, 1<<20)
	n.sent.Add(first)
	if err != nil {
		return
	}
	<-n.opened
	for err == nil {
		var more int64
		more, err = io.CopyN(near, far, 4096)
		n.sent.Add(more)
	}
}

func (b bench) startStagingWorker(name string, flags ...string) *process {
	args := []string{"worker", "--join", "node/worker.token", "--name", name, "--cpus", "2", "--cache-dir", "cache-" + name}
	worker := b.startLogged(name+".log", append(args, flags...)...)
	b.until(name+" joins", func() bool { return strings.Contains(b.read(name+".log"), "connected to the leader") })
	return worker
}

func (b bench) scratchFolders() []string {
	folders, _ := filepath.Glob(b.path("cache-*/muster-worker-*/scratch/*"))
	return folders
}

func (b bench) writeNoise(name string, size int) {
	noise := make([]byte, size)
	_, _ = rand.Read(noise)
	b.write(name, string(noise))
}

func TestAWorkerThatIsKilledWhileFetchingGoesOnFromThere(t *testing.T) {
	const size = 4 << 20
	b := newBench(t)
	narrows := b.startBehindNarrows()
	worker := b.startStagingWorker("w")
	b.writeNoise("data", size)
	b.muster("submit", "--dir", "node", "--stage", "--output", "copy-{}", "--array", "1-4", "cp", "data", "copy-{}")
	arrived := regexp.MustCompile(`fetching [\d.]+[KM]iB of 4MiB`)
	b.until("a part has arrived", func() bool { return arrived.MatchString(b.muster("jobs", "--dir", "node", "1")) })
	assert.Regexp(t, `is fetching its inputs: .* of \d.0 MiB`, b.muster("why", "--dir", "node", "1"))
	assert.Contains(t, b.muster("status", "--dir", "node", "1"), "Fetching:   the inputs of ")

	worker.signal(syscall.SIGKILL).exits(-1)
	require.NotEmpty(t, b.scratchFolders())
	parts, _ := filepath.Glob(b.path("cache-w/*/files/*"))
	require.Len(t, parts, 1)
	part, err := os.Stat(parts[0])
	require.NoError(t, err)
	b.startStagingWorker("w")
	// The connection of the dead worker goes nowhere, so what passes from here on is for the new one.
	before := narrows.sent.Load()
	narrows.open()
	b.muster("wait", "--dir", "node", "1")
	assert.Less(t, narrows.sent.Load()-before, size+(256<<10)-part.Size())
	b.muster("fetch", "--dir", "node", "1", "--to", "out")
	assert.True(t, b.read("data") == b.read("out/copy-4"))
	assert.Empty(t, b.scratchFolders())
}

func TestACancelEndsAFetch(t *testing.T) {
	b := newBench(t)
	b.startBehindNarrows()
	b.startStagingWorker("w")
	b.writeNoise("data", 2<<20)
	b.muster("submit", "--dir", "node", "--stage", "--timeout", "1ms", "cat", "data")
	b.until("the job fetches", func() bool { return strings.Contains(b.muster("jobs", "--dir", "node", "1"), "of 2MiB") })
	b.muster("cancel", "--dir", "node", "1")
	b.until("the job has stopped", func() bool {
		return strings.Contains(b.muster("jobs", "--dir", "node", "1", "--json"), `"outcome":"cancelled"`)
	})
	assert.Empty(t, b.scratchFolders())
}

func TestAJobWhoseInputsDoNotFitMovesOrFails(t *testing.T) {
	b := newBench(t)
	b.startBehindNarrows("--files-size", "1M").open()
	b.startStagingWorker("small", "--cache-size", "16K")
	b.writeNoise("data", 64<<10)
	failed := b.start("run", "--dir", "node", "--stage", "wc", "-c", "data").exits(1)
	assert.Contains(t, failed.stderr.String(), "raise that worker's --cache-size")

	b.startStagingWorker("large")
	ranOn := b.muster("run", "--dir", "node", "--stage", "--array", "1-4", "--shell", ": {} data; echo $MUSTER_WORKER")
	assert.Equal(t, strings.Repeat("large\n", 4), ranOn)

	failed = b.start("run", "--dir", "node", "--stage", "--output", "big", "--shell", "head -c 2000000 /dev/urandom > big").exits(1)
	assert.Contains(t, failed.stderr.String(), "its outputs cannot be stored")
}
