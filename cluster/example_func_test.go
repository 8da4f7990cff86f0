package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/muster/muster/cluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// nodeWith opens a private node in a temporary directory.
func nodeWith(funcs ...cluster.Handler) (_ context.Context, _ *cluster.Node, closeNode func()) {
	node := must(cluster.Open(context.Background(), cluster.Config{Funcs: funcs}))
	return context.Background(), node, func() { _ = node.Close() }
}

func ExampleFunction_Map() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	batch := must(Square.Map(ctx, node, []int{1, 2, 3}))
	fmt.Println(batch.Wait(ctx))
	// Output: [1 4 9] <nil>
}

func ExampleBatch_Each() {
	ctx, node, closeNode := nodeWith(Square)
	defer closeNode()

	batch := must(Square.Map(ctx, node, []int{5, 6}))
	_ = batch.Each(ctx, func(i, square int, err error) error {
		fmt.Println("input", i, "gave", square)
		return err
	})
	// Unordered output:
	// input 0 gave 25
	// input 1 gave 36
}

// A program that starts again finds its work by the key.
func ExampleKey() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dir) }()
	charge := cluster.Func("charge", func(ctx context.Context, cents int) (string, error) {
		fmt.Println("charging", cents)
		return "receipt 1", nil
	})

	for range 2 {
		node := must(cluster.Open(ctx, cluster.Config{Dir: dir, Funcs: []cluster.Handler{charge}}))
		future := must(charge.Submit(ctx, node, 250, cluster.Key("order-17")))
		fmt.Println(must(future.Wait(ctx)))
		_ = node.Close()
	}
	// Output:
	// charging 250
	// receipt 1
	// receipt 1
}

func ExampleAttempt() {
	flaky := cluster.Func("flaky", func(ctx context.Context, _ string) (string, error) {
		attempt := cluster.Attempt(ctx)
		fmt.Println("attempt", attempt.Number, "of", attempt.Key)
		if attempt.Number == 1 {
			cluster.Log(ctx).Warn("this goes to the job's log")
			return "", errors.New("try again")
		}
		return "done", nil
	}, cluster.Retries(1))
	ctx, node, closeNode := nodeWith(flaky)
	defer closeNode()

	fmt.Println(must(flaky.Submit(ctx, node, "", cluster.Key("order-17"))).Wait(ctx))
	// Output:
	// attempt 1 of order-17/flaky/1
	// attempt 2 of order-17/flaky/1
	// done <nil>
}

func ExampleCheckpoint() {
	crawl := cluster.Func("crawl", func(ctx context.Context, pages int) (int, error) {
		done, _, err := cluster.Restore[int](ctx)
		for err == nil && done < pages {
			if done == 2 && cluster.Attempt(ctx).Number == 1 {
				panic("a bad page")
			}
			done++
			fmt.Println("page", done, "in attempt", cluster.Attempt(ctx).Number)
			err = cluster.Checkpoint(ctx, done)
		}
		return done, err
	}, cluster.Retries(1))
	ctx, node, closeNode := nodeWith(crawl)
	defer closeNode()

	fmt.Println(must(crawl.Submit(ctx, node, 3)).Wait(ctx))
	// Output:
	// page 1 in attempt 1
	// page 2 in attempt 1
	// page 3 in attempt 2
	// 3 <nil>
}

func ExamplePermanent() {
	mail := cluster.Func("mail", func(ctx context.Context, to string) (bool, error) {
		fmt.Println("mailing", to)
		return false, cluster.Permanent(errors.New("no such address"))
	}, cluster.Retries(10))
	ctx, node, closeNode := nodeWith(mail)
	defer closeNode()

	_, err := must(mail.Submit(ctx, node, "nobody")).Wait(ctx)
	fmt.Println(err)
	// Output:
	// mailing nobody
	// workflow 1: mail failed: no such address
}

func ExampleTimeout() {
	slow := cluster.Func("slow", func(ctx context.Context, d time.Duration) (bool, error) {
		err := cluster.Sleep(ctx, d)
		fmt.Println(errors.Is(context.Cause(ctx), cluster.ErrTimedOut), err)
		return false, err
	})
	ctx, node, closeNode := nodeWith(slow)
	defer closeNode()

	_, _ = must(slow.Submit(ctx, node, time.Hour, cluster.Timeout(10*time.Millisecond))).Wait(ctx)
	// Output: true timed out after 10ms
}

func ExampleWorkflow() {
	split := cluster.Func("split", func(ctx context.Context, text string) ([]string, error) { return strings.Fields(text), nil })
	count := cluster.Func("count", func(ctx context.Context, word string) (int, error) { return len(word), nil })
	sum := cluster.Func("sum", func(ctx context.Context, counts []int) (total int, err error) {
		for _, n := range counts {
			total += n
		}
		return total, nil
	})
	ctx, node, closeNode := nodeWith(split, count, sum)
	defer closeNode()

	w := cluster.NewWorkflow("letters")
	words := split.Step(w, "to be or not") // Step[[]string]
	counts := count.Each(w, words)         // Step[[]int]: its width is decided at run time
	total := sum.After(w, counts)          // Step[int]
	run := must(w.Submit(ctx, node))
	fmt.Println(must(counts.Result(ctx, run)), must(total.Result(ctx, run)))
	// Output: [2 2 2 3] 9
}

func ExampleFunction_Follow() {
	fetch := cluster.Func("fetch", func(ctx context.Context, sample string) (bool, error) {
		if sample == "corrupt" {
			return false, errors.New("bad checksum")
		}
		return true, nil
	})
	measure := cluster.Func("measure", func(ctx context.Context, sample string) (int, error) { return len(sample), nil })
	report := cluster.Func("report", func(ctx context.Context, sizes []int) (string, error) { return fmt.Sprint("sizes: ", sizes), nil })
	ctx, node, closeNode := nodeWith(fetch, measure, report)
	defer closeNode()

	w := cluster.NewWorkflow("samples")
	fetched := fetch.Over(w, []string{"ant", "corrupt", "beetle"})
	sizes := measure.Follow(w, fetched) // Each sample goes on as soon as it has been fetched.
	text := report.AfterAny(w, sizes)   // It gets those that came through.
	run := must(w.Submit(ctx, node))
	fmt.Println(must(text.Result(ctx, run)))
	// Output: sizes: [3 6]
}
