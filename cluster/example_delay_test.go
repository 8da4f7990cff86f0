package cluster_test

import (
	"fmt"
	"time"

	"github.com/muster/muster/cluster"
)

func ExampleDelay() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	submitted := time.Now()
	future := must(Square.Submit(ctx, node, 7, cluster.Delay(20*time.Millisecond)))
	fmt.Println(future.Wait(ctx))
	fmt.Println(time.Since(submitted) >= 20*time.Millisecond)
	// Output:
	// 49 <nil>
	// true
}

func ExampleNotBefore() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	// A time that has passed is no delay.
	newYear := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	future := must(Square.Submit(ctx, node, 7, cluster.NotBefore(newYear), cluster.Key("new-year-2020")))
	fmt.Println(future.Wait(ctx))
	// Output: 49 <nil>
}
