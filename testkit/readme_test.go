package testkit_test

import (
	"context"
	_ "embed"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/testkit"
)

//go:embed readme_test.go
var thisFile string

var goBlock = regexp.MustCompile("(?ms)^```go\r?\n(.*?)^```")

// The README's Go is compiled and run because the tests below hold its lines, in order. They add only checks and comments.
func TestTheReadmesGoStandsInThisFile(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	blocks := goBlock.FindAllStringSubmatch(string(readme), -1)
	require.NotEmpty(t, blocks)
	rest := thisFile
	for _, block := range blocks {
		for line := range strings.Lines(block[1]) {
			_, after, found := strings.Cut(rest, strings.TrimSpace(line))
			require.True(t, found, "this line of the README is not tested: %s", line)
			rest = after
		}
	}
}

func TestTheReadmesEmbeddedNodeSquaresNumbers(t *testing.T) {
	t.Chdir(t.TempDir())
	ctx := t.Context()
	var Square = cluster.Func("square", func(ctx context.Context, n int) (int, error) { return n * n, nil })

	node, err := cluster.Open(ctx, cluster.Config{Dir: "data", Funcs: []cluster.Handler{Square}})
	require.NoError(t, err)
	defer node.Close() //nolint:errcheck // This is the README's line.
	batch, err := Square.Map(ctx, node, []int{1, 2, 3})
	require.NoError(t, err)
	squares, err := batch.Wait(ctx) // [1 4 9]
	require.NoError(t, err)
	assert.Equal(t, []int{1, 4, 9}, squares)
}

func TestTheReadmesSimulatedBatchOutlivesAWorker(t *testing.T) {
	testkit.Check(t, 20, func(sim *testkit.Sim) { // once for each of 20 seeds
		pool := sim.Cluster(testkit.Workers(3), testkit.Funcs(Square), testkit.JobsTake(time.Minute))
		batch, _ := Square.Map(sim.Context(), pool, []int{1, 2, 3})
		sim.Advance(30 * time.Second)
		pool.Worker(0).Crash()
		squares, _ := batch.Wait(sim.Context())
		require.Equal(sim, []int{1, 4, 9}, squares)
	})
}
