package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/muster/muster/cluster"
)

// runOnce runs a function on a node of its own, and prints what it gives.
func runOnce[In, Out any](f *cluster.Function[In, Out], input In, options ...cluster.Option) {
	ctx := context.Background()
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{f}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close() }()
	future, err := f.Submit(ctx, node, input, options...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Wait(ctx))
}

func ExampleBackoff() {
	fetch := cluster.Func("fetch", func(ctx context.Context, page string) (string, error) {
		switch cluster.Attempt(ctx).Number {
		case 1:
			return "", errors.New("503 Service Unavailable")
		case 2:
			return "", cluster.RetryAfter(errors.New("429 Too Many Requests"), 20*time.Millisecond)
		}
		return "fetched " + page, nil
	}, cluster.Retries(25), cluster.Backoff(10*time.Millisecond, time.Minute))

	runOnce(fetch, "/index", cluster.Keep(time.Hour))
	// Output: fetched /index <nil>
}

func ExampleSnooze() {
	// It has no retries, and needs none.
	export := cluster.Func("export", func(ctx context.Context, pages int) (string, error) {
		done, _, err := cluster.Restore[int](ctx)
		if err != nil || done == pages {
			return fmt.Sprint(done, " pages"), err
		}
		if err := cluster.Checkpoint(ctx, done+1); err != nil {
			return "", err
		}
		return "", cluster.Snooze(10 * time.Millisecond)
	})

	runOnce(export, 3)
	// Output: 3 pages <nil>
}

func ExampleProgress() {
	resize := cluster.Func("resize", func(ctx context.Context, images []string) (int, error) {
		for i, image := range images {
			// "muster jobs" shows this as: running (1/2 dog.png)
			cluster.Progress(ctx, i, len(images), image)
		}
		return len(images), nil
	})

	runOnce(resize, []string{"cat.png", "dog.png"})
	// Output: 2 <nil>
}
