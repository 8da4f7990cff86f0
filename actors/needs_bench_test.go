package actors_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// BenchmarkDifferentNeeds times a job, through the whole leader, while 1,000 and then 10,000 different needs wait. It
// reports both times and their ratio. The simulated workers, the store and the checker are included in the times.
func BenchmarkDifferentNeeds(b *testing.B) {
	// The workers have 4 cores and 64 GiB. Each need differs from the others by a little memory, or by a label.
	memory := func(gib int64) func(int) *messages.Needs {
		return func(i int) *messages.Needs { return &messages.Needs{Memory: new(gib<<30 + int64(i*7919%10007)<<16)} }
	}
	label := func(i int) *messages.Needs { return &messages.Needs{Where: map[string]string{"host": fmt.Sprint(i)}} }
	for _, c := range []struct {
		name string
		need func(int) *messages.Needs
		// workflows is between how many the needs are divided. Zero gives each need a workflow of its own.
		workflows int
	}{
		{"fit", memory(1), 1},
		{"fit in two workflows", memory(1), 2},
		{"fit in a workflow each", memory(1), 0},
		{"wait for memory", memory(20), 1},
		{"too large", memory(100), 1},
		{"too large in a workflow each", memory(100), 0},
		{"unknown labels", label, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			var few, many time.Duration
			for b.Loop() {
				few += timeJobAmong(b, 1000, c.workflows, c.need)
				many += timeJobAmong(b, 10_000, c.workflows, c.need)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(few.Seconds()*1e6/float64(b.N), "µs/job@1000")
			b.ReportMetric(many.Seconds()*1e6/float64(b.N), "µs/job@10000")
			b.ReportMetric(float64(many)/float64(few), "ratio")
		})
	}
}

func timeJobAmong(b *testing.B, different, workflows int, need func(int) *messages.Needs) (each time.Duration) {
	// Each step has so many jobs that nearly all the needs still wait when the timing ends.
	const timed, jobsPerStep = 4000, 100
	steps := make([]*messages.Step, different)
	for i := range steps {
		steps[i] = batch(fmt.Sprint("s", i), jobsPerStep, time.Second, needs(need(i)))
	}
	stepsPerWorkflow := 1
	if workflows > 0 {
		stepsPerWorkflow = different / workflows
	}
	require.NoError(b, testkit.Run(1, func(sim *testkit.Sim) {
		s := newScene(sim, testkit.Workers(0))
		var ids []int64
		for some := range slices.Chunk(steps, stepsPerWorkflow) {
			ids = append(ids, s.submit(some...))
		}
		// These jobs keep the pool busy where the others cannot run.
		ids = append(ids, s.submit(batch("plain", 2*timed, time.Second)))
		for range 4 {
			s.AddWorker(testkit.Machine{CPUs: 4})
		}
		s.started(100)
		runtime.GC()
		start := time.Now()
		s.started(100 + timed)
		each = time.Since(start) / timed
		for _, id := range ids {
			s.cancel(id)
		}
	}))
	return each
}
