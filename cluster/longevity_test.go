package cluster_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// These benchmarks give the figures in docs/performance.md. Run them with -benchtime 1x.

var echo = cluster.Func("echo", func(_ context.Context, n int) (int, error) { return n, nil }, cluster.CPUs(0))

func busyConfig(b *testing.B) cluster.Config {
	config := serverConfig()
	config.Dir, config.NoWorker, config.Funcs = b.TempDir(), false, []cluster.Handler{echo}
	return config
}

func timedOpen(b *testing.B, config cluster.Config) (*cluster.Node, time.Duration) {
	start := time.Now()
	n, err := cluster.Open(b.Context(), config)
	require.NoError(b, err)
	return n, time.Since(start).Round(time.Millisecond)
}

func runEchoes(b *testing.B, on cluster.Client, jobs int) int64 {
	batch, err := echo.Map(b.Context(), on, make([]int, jobs))
	require.NoError(b, err)
	_, err = batch.Wait(b.Context())
	require.NoError(b, err)
	return batch.ID()
}

func mebibytesIn(dir string) (size float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil {
			size += float64(info.Size()) / (1 << 20)
		}
		return nil
	})
	return size
}

func BenchmarkTenMapsWithAShortKeep(b *testing.B) {
	config := busyConfig(b)
	config.Settings.Keep = durationpb.New(2 * time.Second)
	n, _ := timedOpen(b, config)
	defer func() { require.NoError(b, n.Close()) }()
	self, err := process.NewProcess(int32(os.Getpid()))
	require.NoError(b, err)
	for number := 1; number <= 10; number++ {
		id := runEchoes(b, n, 100_000)
		require.Eventually(b, func() bool {
			_, err := messages.Call(b.Context(), n, &messages.GetWorkflowRequest{Workflow: ref(id)})
			return err != nil
		}, hangLimit, 100*time.Millisecond)
		var heap runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&heap)
		memory, err := self.MemoryInfo()
		require.NoError(b, err)

		// A copy is restarted, as restarting the node itself would hide a leak.
		restart := config
		restart.Dir = b.TempDir()
		require.Eventually(b, func() bool {
			return os.RemoveAll(restart.Dir) == nil && os.CopyFS(restart.Dir, os.DirFS(config.Dir)) == nil
		}, hangLimit, 100*time.Millisecond)
		twin, took := timedOpen(b, restart)
		require.NoError(b, twin.Close())
		require.NoError(b, os.RemoveAll(restart.Dir))
		b.Logf("map %d: heap %d MiB, resident %d MiB, disk %.0f MiB, restart %v", number, heap.HeapAlloc>>20, memory.RSS>>20, mebibytesIn(config.Dir), took)
	}
}

func BenchmarkBackingUpAndForgettingAMillionJobs(b *testing.B) {
	config := busyConfig(b)
	n, _ := timedOpen(b, config)
	defer func() { require.NoError(b, n.Close()) }()
	id := runEchoes(b, n, 1_000_000)

	folder := b.TempDir()
	backUp := func() float64 {
		_, err := cluster.Backup(b.Context(), n, nil, filepath.Join(folder, "backup"))
		require.NoError(b, err)
		return mebibytesIn(folder)
	}
	start := time.Now()
	size := backUp()
	b.Logf("backup: %.1f MiB in %v, of %.0f MiB on disk", size, time.Since(start).Round(time.Millisecond), mebibytesIn(config.Dir))
	restored, took := timedOpen(b, cluster.Config{Dir: b.TempDir(), Restore: filepath.Join(folder, "backup"), NoWorker: true})
	require.NoError(b, restored.Close())
	b.Logf("restore: %v", took)

	// A job passes through the same mailbox as a heartbeat, and waits for commits too.
	start = time.Now()
	_, err := messages.Call(b.Context(), n, &messages.ForgetRequest{Id: id})
	require.NoError(b, err)
	answered, slowest := time.Since(start), time.Duration(0)
	for size > 0.5 {
		for until := time.Now().Add(2 * time.Second); time.Now().Before(until); time.Sleep(20 * time.Millisecond) {
			began := time.Now()
			runEchoes(b, n, 1)
			slowest = max(slowest, time.Since(began))
		}
		size = backUp()
	}
	b.Logf("forget: answered in %v, deleted within %v, slowest job meanwhile %v",
		answered.Round(time.Millisecond), time.Since(start).Round(time.Second), slowest.Round(time.Millisecond))
}

func BenchmarkScrapingAHundredThousandWorkflows(b *testing.B) {
	config := serverConfig()
	config.Dir, config.MetricsListen = b.TempDir(), "127.0.0.1:0"
	n, _ := timedOpen(b, config)
	defer func() { require.NoError(b, n.Close()) }()
	var clients sync.WaitGroup
	for range 200 {
		clients.Go(func() {
			for range 500 {
				_, err := echo.Map(b.Context(), n, make([]int, 10))
				assert.NoError(b, err)
			}
		})
	}
	clients.Wait()
	const scrapes = 100
	var body string
	start := time.Now()
	for range scrapes {
		_, body = node{Node: n}.fetch(b, "/metrics")
	}
	require.Contains(b, body, `muster_jobs{state="waiting"} 1e+06`)
	b.Logf("scrape: %d series in %v", strings.Count(body, "\nmuster_"), time.Since(start)/scrapes)
}
