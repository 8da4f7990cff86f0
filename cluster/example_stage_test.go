//go:build unix

package cluster_test

import (
	"context"
	"fmt"
	"os"

	"github.com/muster/muster/cluster"
)

// The command runs in a folder of its own, and would do so on any worker.
func ExampleStage() {
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Worker: cluster.WorkerConfig{Commands: true}}))
	defer func() { _ = node.Close() }()
	dir := must(os.MkdirTemp("", "project"))
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(dir+"/names", []byte("Max\nAda\n"), 0o666); err != nil {
		panic(err)
	}

	w := cluster.NewWorkflow("sort")
	w.Shell("sort names > sorted", cluster.Dir(dir), cluster.Outputs("sorted"))
	run := must(w.Submit(ctx, node, cluster.Stage()))
	if err := run.Wait(ctx); err != nil {
		panic(err)
	}
	if err := run.Fetch(ctx, dir); err != nil {
		panic(err)
	}
	fmt.Printf("%s", must(os.ReadFile(dir+"/sorted")))
	// Output:
	// Ada
	// Max
}
