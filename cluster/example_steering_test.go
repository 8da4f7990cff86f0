package cluster_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/muster/muster/cluster"
)

func ExampleRun_Set() {
	ctx := context.Background()
	square := cluster.Func("square", func(_ context.Context, n int) (int, error) { return n * n, nil })
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{square}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close() }()

	// No worker has that many cores, so the job waits.
	future, err := square.Submit(ctx, node, 7, cluster.CPUs(10_000))
	if err != nil {
		log.Fatal(err)
	}
	if err := future.Pause(ctx); err != nil {
		log.Fatal(err)
	}
	if err := future.Set(ctx, cluster.CPUs(0.5), cluster.Timeout(time.Minute)); err != nil {
		log.Fatal(err)
	}
	status, err := future.Status(ctx)
	fmt.Println(status.GetPaused(), status.GetCounts().GetWaiting(), err)

	if err := future.Unpause(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Wait(ctx))
	// Output:
	// true 1 <nil>
	// 49 <nil>
}
