//go:build unix

package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// millionRoutes is every route, asked of workflow 1. A new route belongs here.
var millionRoutes = []struct{ name, path string }{
	{"workflows", "workflows"},
	{"headline", "workflows/1"},
	{"overview", "workflows/1/overview"},
	{"jobs", "workflows/1/jobs"},
	{"failed", "workflows/1/jobs?state=failed"},
	{"lost", "workflows/1/jobs?lost=yes"},
	{"number", "workflows/1/jobs?find=999999"},
	{"item", "workflows/1/jobs?find=sample-0999999"},
	{"longest", "workflows/1/jobs?sort=longest"},
	{"worker", "worker?worker=bench"},
	{"idle-worker", "worker?worker=other"},
	{"job", "workflows/1/job?step=work&index=999999"},
	{"children", "workflows/1/children?step=work&index=999999"},
	{"grid", "workflows/1/grid"},
	{"usage", "workflows/1/usage"},
	{"schedules", "schedules"},
	{"workflow-timeline", "workflows/1/timeline"},
	{"timeline", "timeline"},
	{"timeline-by-time", "timeline?to=9999999999999"},
	{"timeline-of-worker", "timeline?worker=bench"},
	{"pool", "pool"},
}

// keepVariable names a folder in which the benchmark keeps its directories, which take minutes to fill.
const keepVariable = "MUSTER_BENCH_DIR"

// BenchmarkAMillionJobs times each route's first answer, on a real state file. For a search that needs more, it also reports
// how many answers, and how much of the process's CPU time, it takes until the page is whole.
func BenchmarkAMillionJobs(b *testing.B) {
	for _, layout := range []string{"long-runs", "short-runs"} {
		b.Run(layout, func(b *testing.B) {
			dir := filepath.Join(cmp.Or(os.Getenv(keepVariable), b.TempDir()), layout)
			if _, err := os.Stat(dir); err != nil {
				fillWithAMillion(b, dir, layout == "short-runs")
			}
			b.Run("stopped", func(b *testing.B) { timeRoutes(b, dir) })
			node, err := cluster.Open(b.Context(), cluster.Config{Dir: dir, Listen: "127.0.0.1:0", NoWorker: true})
			require.NoError(b, err)
			defer func() { require.NoError(b, node.Close()) }()
			b.Run("live", func(b *testing.B) { timeRoutes(b, dir) })
		})
	}
}

// fillWithAMillion runs a million functions, of which five fail. Quick ones are stored in long runs. Those that end out of
// order are stored in runs of one or two, as commands are.
func fillWithAMillion(b *testing.B, dir string, outOfOrder bool) {
	work := cluster.Func("work", func(ctx context.Context, sample string) (int, error) {
		index := cluster.Attempt(ctx).Index
		if strings.HasSuffix(sample, "99999.fastq") && index > 500_000 {
			return 0, errors.New("truncated")
		}
		if outOfOrder {
			return 1, cluster.Sleep(ctx, time.Duration(20+index*37%100)*time.Millisecond)
		}
		return 1, nil
	})
	worker := cluster.WorkerConfig{Name: "bench", CPUs: 4}
	if outOfOrder {
		worker.CPUs = 2000
	}
	node, err := cluster.Open(b.Context(), cluster.Config{Dir: dir, Funcs: []cluster.Handler{work}, Worker: worker})
	require.NoError(b, err)
	samples := make([]string, 1_000_000)
	for i := range samples {
		samples[i] = fmt.Sprintf("/data/sample-%07d.fastq", i+1)
	}
	_, err = work.Map(b.Context(), node, samples)
	require.NoError(b, err)
	watch := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: 1}}
	require.NoError(b, messages.Stream(b.Context(), node, watch, func(*messages.WatchResponse) error { return nil }))
	require.NoError(b, node.Close())
}

func timeRoutes(b *testing.B, dir string) {
	s := tracking(b, nil, &target.Flags{Dir: dir})
	get[workflow](s, "workflows/1") // The first request to a stopped directory checks the whole file.
	for _, route := range millionRoutes {
		b.Run(route.name, func(b *testing.B) { timeRoute(b, s, route.path) })
	}
}

func timeRoute(b *testing.B, s *site, path string) {
	type progress struct{ Searching bool }
	answers, before := 0, cpuTime(b)
	for b.Loop() {
		clear(s.api.searches.ongoing)
		searching := get[progress](s, path).Searching
		b.StopTimer()
		for answers++; searching; answers++ {
			searching = get[progress](s, path).Searching
		}
		b.StartTimer()
	}
	b.ReportMetric(float64(answers)/float64(b.N), "answers")
	b.ReportMetric(float64(cpuTime(b)-before)/float64(time.Millisecond)/float64(b.N), "cpu-ms")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAPageOfWaitingWorkflows times the list at its most costly, when it asks of each row why it waits.
func BenchmarkAPageOfWaitingWorkflows(b *testing.B) {
	for _, size := range []struct{ steps, items int }{{3, 100}, {3, 10_000}, {1000, 1}} {
		b.Run(fmt.Sprintf("%d-steps-of-%d-items", size.steps, size.items), func(b *testing.B) {
			dir := b.TempDir()
			node, err := cluster.Open(b.Context(), cluster.Config{Dir: dir, Listen: "127.0.0.1:0", NoWorker: true})
			require.NoError(b, err)
			defer func() { require.NoError(b, node.Close()) }()
			s := tracking(b, node, &target.Flags{Dir: dir})
			steps := make([]*messages.Step, size.steps)
			for i := range steps {
				steps[i] = &messages.Step{Name: fmt.Sprint("s", i), Run: []string{"true"}, Each: each(strings.Fields(strings.Repeat("sample ", size.items))...)}
			}
			for range pageSize {
				s.submit("", steps...)
			}
			timeRoute(b, s, "workflows")
		})
	}
}
