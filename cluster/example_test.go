package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/cluster"
)

var Square = cluster.Func("square", func(ctx context.Context, n int) (int, error) {
	return n * n, nil
}, cluster.Retries(2))

func Example() {
	ctx := context.Background()
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{Square}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close() }()

	future, err := Square.Submit(ctx, node, 7)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Wait(ctx))
	// Output: 49 <nil>
}
