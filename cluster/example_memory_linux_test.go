package cluster_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/cluster"
)

// holds40MiB keeps that much memory until its second attempt.
const holds40MiB = `dd if=/dev/zero bs=40M count=1 | { head -c 1 >/dev/null; [ "$MUSTER_ATTEMPT" = 2 ] || sleep 600; echo "attempt $MUSTER_ATTEMPT"; }`

func ExampleMemoryLadder() {
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Worker: cluster.WorkerConfig{Commands: true}}))
	defer func() { _ = node.Close() }()

	w := cluster.NewWorkflow("hungry")
	said := w.Shell(holds40MiB, cluster.MemoryLadder(16<<20, 256<<20)).Output()
	fmt.Print(must(said.Result(ctx, must(w.Submit(ctx, node)))))
	// Output: attempt 2
}

func ExampleEnforceMemory() {
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Worker: cluster.WorkerConfig{Commands: true}}))
	defer func() { _ = node.Close() }()

	w := cluster.NewWorkflow("hungry")
	w.Shell(holds40MiB, cluster.Name("hold"), cluster.Memory(16<<20), cluster.EnforceMemory())
	run := must(w.Submit(ctx, node))
	_ = run.Wait(ctx)
	fmt.Println(must(run.Status(ctx)).Reason)
	// Output: step "hold" failed: out of memory with 16MiB; give it more, as with --memory 32MiB
}
