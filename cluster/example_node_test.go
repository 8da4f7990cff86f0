package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// The server, the worker and the client would be three programs, on any machines.
func ExampleWork() {
	ctx, stop := context.WithCancel(context.Background())
	dir := must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	token := func(name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))) }

	server := must(cluster.Open(ctx, cluster.Config{
		Dir: dir, Listen: "127.0.0.1:0", NoWorker: true,
		Settings: &messages.Settings{MinQuality: new(0.0)}, // also use machines that are busy
	}))
	defer func() { _ = server.Close() }()

	worked := make(chan error)
	go func() {
		worked <- cluster.Work(ctx, cluster.WorkerConfig{Token: token("worker.token"), Funcs: []cluster.Handler{Square}})
	}()

	client := must(cluster.Connect(ctx, token("client.token")))
	defer func() { _ = client.Close() }()
	fmt.Println(must(Square.Submit(ctx, client, 7)).Wait(ctx))

	stop()
	fmt.Println(<-worked)
	// Output:
	// 49 <nil>
	// <nil>
}

// A worker on a borrowed machine gives it back when the work runs out, and within four hours in any case.
func ExampleWork_lifetime() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	server := must(cluster.Open(ctx, cluster.Config{
		Dir: dir, Listen: "127.0.0.1:0", NoWorker: true,
		Settings: &messages.Settings{MinQuality: new(0.0)}, // also use machines that are busy
	}))
	defer func() { _ = server.Close() }()
	square := must(Square.Submit(ctx, server, 7, cluster.Estimate(time.Minute)))

	fmt.Println(cluster.Work(ctx, cluster.WorkerConfig{
		Token: string(must(os.ReadFile(filepath.Join(dir, "worker.token")))), Funcs: []cluster.Handler{Square},
		IdleTimeout: time.Second, TimeLimit: 4 * time.Hour,
	}))
	fmt.Println(square.Wait(ctx))
	// Output:
	// <nil>
	// 49 <nil>
}

func ExampleDetector() {
	budget := cluster.Detector("budget", func(ctx context.Context, account string) (reason string, err error) {
		return account + " has run out of money", nil
	})
	ctx, node, closeNode := nodeWith(budget) // no worker has Square, so its job waits
	defer closeNode()

	_, err := must(Square.Submit(ctx, node, 7, budget.With("lab 3"))).Wait(ctx)
	fmt.Println(errors.Is(err, cluster.ErrCancelled), err)
	// Output: true workflow 1 was cancelled: lab 3 has run out of money
}

func ExampleOnCancel() {
	ctx, node, closeNode := nodeWith() // no worker has Square, so its job waits
	defer closeNode()
	future := must(Square.Submit(ctx, node, 7))

	heard := make(chan string)
	stop := must(cluster.OnCancel(ctx, node, future.ID(), func(c *messages.Cancelled) { heard <- c.Reason }))
	defer stop()
	_ = future.Cancel(ctx, "plans changed")
	fmt.Println(<-heard)
	// Output: plans changed
}

func ExampleOnEvents() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	states := make(chan string)
	stop := must(cluster.OnEvents(ctx, node, func(events *messages.EventsResponse) {
		for _, job := range events.Jobs {
			states <- job.Step + " " + job.State.Word()
		}
	}))
	defer stop()
	must(Square.Submit(ctx, node, 7))
	fmt.Println(<-states)
	fmt.Println(<-states)
	// Output:
	// square running
	// square succeeded
}

func ExampleNode_SubscribeCancellation() {
	ctx, node, closeNode := nodeWith() // no worker has Square, so its job waits
	defer closeNode()
	future := must(Square.Submit(ctx, node, 7))

	heard := make(chan string)
	mine := node.ActorSystem().Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if cancelled, is := c.Message().(*messages.Cancelled); is {
			heard <- cancelled.Reason
		}
	}))
	stop := must(node.SubscribeCancellation(future.ID(), mine))
	defer stop()
	_ = future.Cancel(ctx, "plans changed")
	fmt.Println(<-heard)
	// Output: plans changed
}

// The node runs in the program's own actor system, and tells one of its actors of each attempt.
func ExampleNode_SubscribeEvents() {
	ctx := context.Background()
	system := actors.NewSystem(hclog.NewNullLogger()) // or any other; this one is silent
	defer system.Shutdown()
	node := must(cluster.Open(ctx, cluster.Config{System: system, Funcs: []cluster.Handler{Square}}))
	defer func() { _ = node.Close() }()

	finished := make(chan string)
	mine := system.Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if event, is := c.Message().(*messages.JobEvent); is && event.State.Final() {
			finished <- event.Step + " " + event.State.Word()
		}
	}))
	stop := must(node.SubscribeEvents(mine))
	defer stop()
	must(Square.Submit(ctx, node, 7))
	fmt.Println(<-finished)
	// Output: square succeeded
}

// A private node takes a worker over a Unix socket, and opens no port.
func ExampleNode_ListenerToken() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	socket := filepath.Join(dir, "workers")
	listener := must(new(net.ListenConfig).Listen(ctx, "unix", socket))
	node := must(cluster.Open(ctx, cluster.Config{NoWorker: true, WorkerListener: listener}))
	defer func() { _ = node.Close() }()

	worker := must(cluster.StartWorker(ctx, cluster.WorkerConfig{
		Token: node.ListenerToken(), Funcs: []cluster.Handler{Square},
		Dial: func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}))
	defer func() { _ = worker.Close() }()
	<-worker.Joined()
	fmt.Println(must(Square.Submit(ctx, node, 7)).Wait(ctx))
	// Output: 49 <nil>
}
