package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/executor"
	"github.com/muster/muster/cluster/internal/link"
	"github.com/muster/muster/cluster/internal/shipping"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
)

// These benchmarks give the figures of scale in docs/performance.md. Run them with -benchtime 1x.

var increment = Func("increment", func(_ context.Context, n int) (int, error) { return n + 1, nil }, CPUs(0))

// measured is the real binary as a server with default settings, and what it uses.
type measured struct {
	*testing.B
	binary, dir, token string
	command            *exec.Cmd
	process            *process.Process
	client             *Remote
	// peak is the most memory that it has had, less the pages of files.
	peak atomic.Uint64
}

func startMeasured(b *testing.B, args ...string) *measured {
	m := &measured{B: b, binary: filepath.Join(b.TempDir(), "muster"), dir: b.TempDir()}
	output, err := exec.Command("go", "build", "-o", m.binary, "../cmd/muster").CombinedOutput()
	require.NoError(b, err, "%s", output)
	m.start("127.0.0.1:0", args...)
	b.Cleanup(m.kill)
	return m
}

func (m *measured) start(address string, args ...string) {
	file := filepath.Join(m.dir, "server.token")
	require.NoError(m, os.RemoveAll(file))
	m.command = exec.Command(m.binary, append([]string{"node", "--dir", m.dir, "--listen", address}, args...)...)
	require.NoError(m, m.command.Start())
	watched, err := process.NewProcess(int32(m.command.Process.Pid))
	require.NoError(m, err)
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			memory, err := watched.MemoryInfoEx()
			if err != nil {
				return
			}
			m.peak.Store(max(m.peak.Load(), memory.RSS-memory.Shared))
		}
	}()
	require.Eventually(m, func() bool {
		token, _ := os.ReadFile(file)
		m.token = string(token)
		return token != nil
	}, time.Minute, 2*time.Millisecond)
	m.process = watched
	m.client, err = Connect(m.Context(), m.token)
	require.NoError(m, err)
}

func (m *measured) kill() {
	require.NoError(m, m.client.Close())
	require.NoError(m, m.command.Process.Kill())
	_ = m.command.Wait()
}

func (m *measured) timed(unit string, f func()) float64 {
	start := time.Now()
	f()
	seconds := time.Since(start).Seconds()
	m.ReportMetric(seconds, unit)
	return seconds
}

func (m *measured) reportPeak(unit string) { m.ReportMetric(float64(m.peak.Load())/1e6, unit) }

func (m *measured) reportIdleLoad() {
	busy := func() float64 {
		times, err := m.process.Times()
		require.NoError(m, err)
		return times.User + times.System
	}
	const span = 20 * time.Second
	before := busy()
	<-time.After(span)
	m.ReportMetric((busy()-before)/span.Seconds()*100, "idle-%-of-a-core")
}

// work starts workers that share one actor system and measure no load, as a thousand meters would swamp the machine.
func (m *measured) work(count, slots int) {
	rt, release := newRuntime(nil, nil)
	m.Cleanup(release)
	library, err := libraryOf([]Handler{increment}, nil)
	require.NoError(m, err)
	for i := range count {
		w := &worker{rt: rt, info: &messages.WorkerInfo{
			Name: fmt.Sprint("w", i), Instance: 1, Slots: int32(slots), Functions: []string{"increment"}, Features: feature.OfWorker(),
		}}
		w.executor, err = executor.New(executor.Config{Library: library, Slots: slots, Logger: rt.Logger})
		require.NoError(m, err)
		w.spool, err = shipping.NewSpool("", rt.Logger)
		require.NoError(m, err)
		dialer, book, err := wayIn(context.Background(), m.token, credentials.Worker, nil)
		require.NoError(m, err)
		w.start(link.Route{Dialer: dialer, AddressBook: book}, nil)
		m.Cleanup(func() { require.NoError(m, w.close()) })
		<-w.actor.Ready()
	}
}

func (m *measured) runFunctions(jobs int) {
	batch, err := increment.Map(m.Context(), m.client, make([]int, jobs))
	require.NoError(m, err)
	_, err = batch.Wait(m.Context())
	require.NoError(m, err)
}

func (m *measured) cli(command string, args ...string) {
	output, err := exec.Command(m.binary, append([]string{command, "--dir", m.dir}, args...)...).CombinedOutput()
	if command != "wait" {
		require.NoError(m, err, "%s", output)
	}
}

func BenchmarkScaleIdleNode(b *testing.B) {
	m := startMeasured(b)
	m.reportIdleLoad()
	memory, err := m.process.MemoryInfo()
	require.NoError(b, err)
	b.ReportMetric(float64(memory.RSS)/1e6, "resident-MB")
}

func BenchmarkScaleTenMillionCommands(b *testing.B) {
	m := startMeasured(b)
	m.timed("submit-s", func() { m.cli("submit", "--array", "1-10000000", "true") })
	<-time.After(5 * time.Second)
	m.timed("status-s", func() { m.cli("status", "last") })
	m.timed("cancel-and-wait-s", func() { m.cli("cancel", "last"); m.cli("wait", "last") })
	m.reportPeak("peak-MB")
}

func BenchmarkScaleMillionFunctions(b *testing.B) {
	m := startMeasured(b, "--no-worker")
	m.work(1, defaultSlots)
	few := m.timed("100k-s", func() { m.runFunctions(100_000) })
	many := m.timed("1M-s", func() { m.runFunctions(1_000_000) })
	b.ReportMetric(10*few/many, "rate-ratio")
	m.reportPeak("peak-MB")
	token, err := credentials.ParseToken(m.token)
	require.NoError(b, err)
	m.kill()
	m.timed("restart-s", func() {
		m.start(token.Addresses[0], "--no-worker")
		m.runFunctions(0)
	})
}

// BenchmarkScaleGraph runs layers of a hundred steps, each after two of the layer before.
func BenchmarkScaleGraph(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			m, w := startMeasured(b, "--no-worker"), NewWorkflow("graph")
			m.work(1, defaultSlots)
			steps := make([]AnyStep, size)
			for i := range steps {
				if i < 100 {
					steps[i] = increment.Step(w, i)
				} else {
					steps[i] = increment.Step(w, i, After(steps[i-100], steps[i-100-i%100+(i+37)%100]))
				}
			}
			m.timed("s", func() {
				run, err := w.Submit(b.Context(), m.client)
				require.NoError(b, err)
				require.NoError(b, run.Wait(b.Context()))
			})
			m.reportPeak("peak-MB")
		})
	}
}

func BenchmarkScaleThousandWorkers(b *testing.B) {
	m := startMeasured(b, "--no-worker")
	m.work(1000, 8)
	m.reportIdleLoad()
	m.reportPeak("idle-MB")
	const jobs = 500_000
	b.ReportMetric(jobs/m.timed("load-s", func() { m.runFunctions(jobs) }), "jobs/s")
	// Every worker always held jobs, so one that was taken for offline would have lost some.
	lost := 0
	for request := (&messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: 1}, PageSize: 10_000}); ; {
		page, err := messages.Call(b.Context(), m.client, request)
		require.NoError(b, err)
		for _, job := range page.Jobs {
			lost += len(job.Attempts) - 1
		}
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			break
		}
	}
	b.ReportMetric(float64(lost), "lost-attempts")
}
