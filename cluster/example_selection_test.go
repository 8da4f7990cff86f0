package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

func ExampleRun_CancelJobs() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	batch := must(Square.Map(ctx, node, []int{1, 2, 3, 4, 5}, cluster.Delay(time.Hour)))
	fmt.Println(batch.CancelJobs(ctx, cluster.JobRange("", 2, 4), "not needed"))
	counts := must(batch.Status(ctx)).Counts
	fmt.Println(counts.Waiting, counts.Cancelled)
	// Output:
	// 3 <nil>
	// 2 3
}

func ExampleRun_RetryJobs() {
	var mended atomic.Bool
	double := cluster.Func("double", func(_ context.Context, n int) (int, error) {
		if !mended.Load() {
			return 0, errors.New("out of order")
		}
		return 2 * n, nil
	})
	ctx, node, closeNode := nodeWith(double)
	defer closeNode()

	batch := must(double.Map(ctx, node, []int{1, 2, 3}))
	_, _ = batch.Wait(ctx)
	mended.Store(true)

	// Indexes start at 1. The second job stays failed.
	fmt.Println(batch.RetryJobs(ctx, cluster.Jobs("", 1, 3), cluster.Timeout(time.Minute)))
	results, err := batch.Wait(ctx)
	fmt.Println(results, err != nil)
	// Output:
	// 2 <nil>
	// [2 0 6] true
}

func ExampleList() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	for _, name := range []string{"fit-1", "plot", "fit-2"} {
		must(Square.Submit(ctx, node, 7, cluster.Name(name)))
	}
	for status, err := range cluster.List(ctx, node, &messages.ListWorkflowsRequest{Name: "fit-*"}) {
		fmt.Println(status.GetName(), err)
	}
	// Output:
	// fit-2 <nil>
	// fit-1 <nil>
}
