// Program is a user of the library, which .ci/check-release builds against the last release and against this code. So it may
// use only names that were released.
//
//	program work worker.token NAME
//	program call client.token
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/muster/muster/cluster"
)

type box struct {
	Label string
	Sides []int
}

var volume = cluster.Func("volume", func(_ context.Context, b box) (int, error) {
	return b.Sides[0] * b.Sides[1] * b.Sides[2], nil
})

var stumble = cluster.Func("stumble", func(ctx context.Context, note string) (string, error) {
	saved, found, err := cluster.Restore[string](ctx)
	if found || err != nil {
		return fmt.Sprint(saved, " in attempt ", cluster.Attempt(ctx).Number), err
	}
	return "", errors.Join(cluster.Checkpoint(ctx, note), errors.New("stumbled"))
}, cluster.Retries(1))

var refuse = cluster.Func("refuse", func(context.Context, int) (int, error) {
	return 0, cluster.Permanent(errors.New("never"))
}, cluster.Retries(3))

var addUp = cluster.Iterate("addUp", cluster.Iteration[int, int, int, int, int]{
	Load:   func(_ context.Context, part int) (int, error) { return part, nil },
	Map:    func(_ context.Context, part, _ int) (int, error) { return part, nil },
	Reduce: func(a, b int) int { return a + b },
	Update: func(_ context.Context, total, round int) (int, *int, error) {
		if total >= 100 {
			return total, &total, nil
		}
		return total + round, nil, nil
	},
}, cluster.CPUs(0))

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, token := context.Background(), string(must(os.ReadFile(os.Args[2])))
	if os.Args[1] == "work" {
		funcs := []cluster.Handler{volume, stumble, refuse, addUp}
		log.Fatal(cluster.Work(ctx, cluster.WorkerConfig{Token: token, Name: os.Args[3], Funcs: funcs}))
	}
	client := must(cluster.Connect(ctx, token))

	var boxes []box
	for side := range 1000 {
		boxes = append(boxes, box{"box", []int{side, 2, 3}})
	}
	for side, got := range must(must(volume.Map(ctx, client, boxes)).Wait(ctx)) {
		if got != 6*side {
			log.Fatalf("box %d has the volume %d", side, got)
		}
	}
	fmt.Println(must(must(stumble.Submit(ctx, client, "restored")).Wait(ctx)))
	_, err := must(refuse.Submit(ctx, client, 0)).Wait(ctx)
	_, failed := errors.AsType[*cluster.Failure](err)
	fmt.Println(failed)
	fmt.Println(must(must(addUp.Submit(ctx, client, 0, []int{20, 22})).Wait(ctx)))

	tooLarge := must(volume.Submit(ctx, client, boxes[0], cluster.CPUs(10_000)))
	if err := tooLarge.Cancel(ctx, "too large"); err != nil {
		log.Fatal(err)
	}
	_, err = tooLarge.Wait(ctx)
	fmt.Println(errors.Is(err, cluster.ErrCancelled))
}
