package cluster_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

// BenchmarkKeys measures the CPU time that an embedded node spends on a job, from its submit to its result, by the number of
// keys among which the jobs are spread. Run it with -benchtime 50000x.
func BenchmarkKeys(b *testing.B) {
	b.Run("none", func(b *testing.B) { timeKeyedJobs(b, func(int) cluster.Option { return cluster.Retries(0) }) })
	for _, keys := range []int{10, 10_000} {
		b.Run(fmt.Sprint(keys, " limits"), func(b *testing.B) {
			timeKeyedJobs(b, func(job int) cluster.Option { return cluster.Limit(fmt.Sprint("customer/", job%keys), 4) })
		})
		b.Run(fmt.Sprint(keys, " rates"), func(b *testing.B) {
			timeKeyedJobs(b, func(job int) cluster.Option {
				return cluster.Rate(fmt.Sprint("customer/", job%keys), 100_000, time.Minute)
			})
		})
	}
}

func timeKeyedJobs(b *testing.B, optionFor func(job int) cluster.Option) {
	node, err := cluster.Open(b.Context(), cluster.Config{Dir: b.TempDir(), Funcs: []cluster.Handler{Square}})
	require.NoError(b, err)
	defer func() { require.NoError(b, node.Close()) }()

	const callers = 256
	var calling sync.WaitGroup
	before := resourceUsage(b)
	b.ResetTimer()
	for caller := range callers {
		calling.Go(func() {
			for job := caller; job < b.N; job += callers {
				future, err := Square.Submit(b.Context(), node, job, cluster.CPUs(0), optionFor(job))
				if err == nil {
					_, err = future.Wait(b.Context())
				}
				if !assert.NoError(b, err) {
					return
				}
			}
		})
	}
	calling.Wait()
	b.StopTimer()
	after := resourceUsage(b)
	used := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	b.ReportMetric(float64(used)/float64(b.N), "cpu-ns/job")
}
