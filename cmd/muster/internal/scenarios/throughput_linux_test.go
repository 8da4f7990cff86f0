package scenarios

import (
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkALargeStagedInput sends a file to a server, has a worker fetch it, and submits it again. MUSTER_INPUT_MIB
// replaces its size of 2 GiB. Run it with -benchtime 1x.
func BenchmarkALargeStagedInput(b *testing.B) {
	mebibytes, err := strconv.ParseInt(os.Getenv("MUSTER_INPUT_MIB"), 10, 64)
	if err != nil {
		mebibytes = 2048
	}
	l := newLabAlone(b)
	input, err := os.Create(l.path("input"))
	require.NoError(b, err)
	_, err = io.CopyN(input, rand.NewChaCha8([32]byte{}), mebibytes<<20)
	require.NoError(b, err)
	require.NoError(b, input.Sync())
	require.NoError(b, input.Close())
	server := l.startServer("a")
	worker := l.startWorker("w", "1", "--cache-dir", l.path("cache"))

	start := time.Now()
	client := l.start("submit", "--stage", "test", "-s", "input").exits(0)
	sent := time.Since(start)
	l.muster("wait", strings.TrimSpace(client.stdout()))
	arrived := time.Since(start)
	l.muster("run", "--stage", "test", "-f", "input")
	again := time.Since(start) - arrived

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(mebibytes)/arrived.Seconds(), "MiB/s")
	b.ReportMetric(sent.Seconds(), "submit-s")
	b.ReportMetric((arrived - sent).Seconds(), "fetch-s")
	b.ReportMetric(again.Seconds(), "again-s")
	worker.signal(syscall.SIGTERM).status()
	server.signal(syscall.SIGTERM).status()
	for name, p := range map[string]*process{"client": client, "server": server.process, "worker": worker} {
		state := p.cmd.ProcessState
		b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), name+"-cpu-s")
		b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, name+"-MB")
	}
}
