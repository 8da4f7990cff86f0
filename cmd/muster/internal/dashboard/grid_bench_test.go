//go:build unix

package dashboard

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/target"
)

// BenchmarkAGridOfAHundredThousandItems has three steps, in each of which one of the last items fails and one is slow.
func BenchmarkAGridOfAHundredThousandItems(b *testing.B) {
	samples := make([]string, 100_000)
	for i := range samples {
		samples[i] = fmt.Sprintf("sample-%06d", i+1)
	}
	var funcs []cluster.Handler
	var last cluster.AnyStep
	pipeline := cluster.NewWorkflow("pipeline")
	for i, name := range []string{"trim", "align", "call"} {
		f := cluster.Func(name, func(ctx context.Context, sample string) (int, error) {
			switch sample {
			case samples[99_990+i]:
				return 0, errors.New("truncated")
			case samples[99_980+i]:
				return 1, cluster.Sleep(ctx, 2*time.Second)
			}
			return 1, nil
		})
		funcs = append(funcs, f)
		if last == nil {
			last = f.Over(pipeline, samples)
		} else {
			last = f.Follow(pipeline, last)
		}
	}
	dir := b.TempDir()
	node, err := cluster.Open(b.Context(), cluster.Config{Dir: dir, Listen: "127.0.0.1:0", Funcs: funcs, Worker: cluster.WorkerConfig{CPUs: 4}})
	require.NoError(b, err)
	defer func() { require.NoError(b, node.Close()) }()
	_, err = pipeline.Submit(b.Context(), node)
	require.NoError(b, err)
	s := tracking(b, node, &target.Flags{Dir: dir})
	for s.status(1).EndedAt == nil {
		<-time.After(time.Second)
	}
	for _, query := range []string{"page=1", "page=99900", "state=failed", "state=slow", "find=099999"} {
		require.NotEmpty(b, get[grid](s, "workflows/1/grid?"+query).Rows)
		b.Run(query, func(b *testing.B) { timeRoute(b, s, "workflows/1/grid?"+query) })
	}
	b.Run("usage", func(b *testing.B) { timeRoute(b, s, "workflows/1/usage") })
}
