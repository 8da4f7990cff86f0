package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/cluster"
)

func ExampleFunction_Find() {
	ctx := context.Background()
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{Square}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close() }()

	// One request submits, and a later one, perhaps after a restart, asks for the result.
	if _, err := Square.Submit(ctx, node, 7, cluster.Key("order-17"), cluster.AcceptExisting()); err != nil {
		log.Fatal(err)
	}
	future, err := Square.Find(ctx, node, "order-17")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Wait(ctx))
	// Output: 49 <nil>
}
