package cluster_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/muster/muster/cluster"
)

func ExampleMiddleware() {
	announce := func(ctx context.Context, next func(context.Context) error) error {
		attempt := cluster.Attempt(ctx)
		err := next(ctx)
		fmt.Println(cluster.FunctionName(ctx), "ran for request", attempt.Meta["request"], "with error", err)
		return err
	}
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{Square}, Middleware: []cluster.Middleware{announce}}))
	defer func() { _ = node.Close() }()

	fmt.Println(must(Square.Submit(ctx, node, 7, cluster.Meta("request", "r-41"))).Wait(ctx))
	// Output:
	// square ran for request r-41 with error <nil>
	// 49 <nil>
}

func ExampleNode_Shutdown() {
	running := make(chan struct{})
	send := cluster.Func("send", func(ctx context.Context, to string) (string, error) {
		close(running)
		return "sent to " + to, cluster.Sleep(ctx, 20*time.Millisecond)
	})
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	node := must(cluster.Open(ctx, cluster.Config{Dir: dir, Funcs: []cluster.Handler{send}}))
	must(send.Submit(ctx, node, "ada", cluster.Key("welcome")))
	<-running

	patience, cancel := context.WithTimeout(ctx, 25*time.Second)
	defer cancel()
	fmt.Println(node.Shutdown(patience))

	// The next start has the result, and no need to run anything.
	node = must(cluster.Open(ctx, cluster.Config{Dir: dir, NoWorker: true}))
	defer func() { _ = node.Close() }()
	fmt.Println(must(send.Find(ctx, node, "welcome")).Wait(ctx))
	// Output:
	// <nil>
	// sent to ada <nil>
}

func ExampleStrictInput() {
	type OldSize struct{ Width int }
	type Size struct{ Pixels int }
	lastRelease := cluster.Func("resize", func(_ context.Context, size OldSize) (int, error) { return size.Width, nil })
	resize := cluster.Func("resize", func(_ context.Context, size Size) (int, error) { return size.Pixels, nil }, cluster.StrictInput())
	ctx, node, closeNode := nodeWith(resize)
	defer closeNode()

	_, err := must(lastRelease.Submit(ctx, node, OldSize{Width: 640})).Wait(ctx)
	fmt.Println(err)
	// Output:
	// workflow 1: resize failed: the input of resize: the value does not fit this version of cluster_test.Size: json: unknown field "Width"
}
