package cluster_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/muster/muster/cluster"
)

func ExampleLimit() {
	var exporting atomic.Int32
	export := cluster.Func("export", func(ctx context.Context, _ string) (int32, error) {
		defer exporting.Add(-1)
		return exporting.Add(1), cluster.Sleep(ctx, time.Millisecond)
	}, cluster.CPUs(0))
	ctx, node, closeNode := nodeWith(export)
	defer closeNode()

	// These are separate workflows, and the customer has one export at a time among them.
	first := must(export.Submit(ctx, node, "invoices", cluster.Limit("customer/acme", 1)))
	second := must(export.Submit(ctx, node, "orders", cluster.Limit("customer/acme", 1)))
	fmt.Println(must(first.Wait(ctx)), must(second.Wait(ctx)))
	// Output: 1 1
}

func ExampleRate() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	submitted := time.Now()
	for n := range 3 {
		future := must(Square.Submit(ctx, node, n, cluster.Rate("api", 2, 50*time.Millisecond)))
		fmt.Println(must(future.Wait(ctx)))
	}
	fmt.Println("the third waited:", time.Since(submitted) >= 50*time.Millisecond)
	// Output:
	// 0
	// 1
	// 4
	// the third waited: true
}

func ExampleSubmitter() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	// Where the pool is divided among users, this counts towards Ann's part.
	batch := must(Square.Map(ctx, node, []int{1, 2, 3}, cluster.Submitter("ann")))
	fmt.Println(must(batch.Wait(ctx)), must(batch.Status(ctx)).Submitter)
	// Output: [1 4 9] ann
}

func ExampleWeight() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	// While the pool is busy, this gets three slots for each one of an ordinary workflow.
	batch := must(Square.Map(ctx, node, []int{1, 2, 3}, cluster.Weight(3)))
	fmt.Println(must(batch.Wait(ctx)), must(batch.Status(ctx)).Weight)
	// Output: [1 4 9] 3
}
