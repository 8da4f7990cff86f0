package cluster_test

import (
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

// BenchmarkDelayedSubmits measures what separate workflows that have yet to start cost an embedded node: its resident memory
// at the peak and when idle, and the share of a core that it uses when idle. Run it alone, with -benchtime 1000000x.
func BenchmarkDelayedSubmits(b *testing.B) {
	node, err := cluster.Open(b.Context(), cluster.Config{Dir: b.TempDir(), Funcs: []cluster.Handler{Square}})
	require.NoError(b, err)
	defer func() { require.NoError(b, node.Close()) }()

	const callers = 256
	var submitting sync.WaitGroup
	b.ResetTimer()
	for caller := range callers {
		submitting.Go(func() {
			for input := caller; input < b.N; input += callers {
				if _, err := Square.Submit(b.Context(), node, input, cluster.Delay(24*time.Hour)); !assert.NoError(b, err) {
					return
				}
			}
		})
	}
	submitting.Wait()
	b.StopTimer()
	if b.N < callers {
		return
	}

	// A snapshot may still be under way at first.
	const settle, idle = 10 * time.Second, 30 * time.Second
	time.Sleep(settle)
	before := resourceUsage(b)
	time.Sleep(idle)
	after := resourceUsage(b)
	used := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	memory, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfo()
	require.NoError(b, err)
	b.ReportMetric(100*float64(used)/float64(idle), "idle-%core")
	b.ReportMetric(float64(memory.RSS)/1e6, "idle-MB")
	b.ReportMetric(float64(after.Maxrss)*1024/1e6, "peak-MB")
}

func resourceUsage(b *testing.B) (usage syscall.Rusage) {
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage
}
