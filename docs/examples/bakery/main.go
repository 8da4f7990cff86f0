// Bakery is an application with supervised actors of its own, which submit jobs and hear of their cancellation. Here they
// run on a real node. bakery_test.go runs the same actors under testkit.Check.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/cluster"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bakery:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{bake}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	return shop(node.ActorSystem().Root, counterProps(ctx, node), out)
}

// shop orders two loaves, calls off the slow one, and prints what became of each.
func shop(root *actor.RootContext, counterProps *actor.Props, out io.Writer) error {
	const patience = time.Hour
	counter := root.Spawn(counterProps)
	defer root.Stop(counter)
	roll := root.RequestFuture(counter, order{"roll", 100 * time.Millisecond}, patience)
	rye := root.RequestFuture(counter, order{"rye", 50 * time.Minute}, patience)
	root.Send(counter, callOff{"rye"})
	for _, future := range []*actor.Future{roll, rye} {
		news, err := future.Result()
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(out, news); err != nil {
			return err
		}
	}
	return nil
}
