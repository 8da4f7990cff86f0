package campaign

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

var (
	square = cluster.Func("square", func(ctx context.Context, n int) (int, error) {
		return n * n, cluster.Sleep(ctx, 500*time.Millisecond)
	}, cluster.CPUs(0))

	straggle = cluster.Func("straggle", func(ctx context.Context, _ int) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}, cluster.CPUs(0))

	// parent has two children, and waits for one. Its first attempt fails, so a later one must find both again.
	parent = cluster.Func("parent", func(ctx context.Context, numbers []int) ([]int, error) {
		if _, err := straggle.Submit(ctx, cluster.ClientOf(ctx), 0); err != nil {
			return nil, err
		}
		squares, err := square.Map(ctx, cluster.ClientOf(ctx), numbers)
		if err != nil {
			return nil, err
		}
		if cluster.Attempt(ctx).Number == 1 {
			return nil, errors.New("the first attempt fails")
		}
		return squares.Wait(ctx)
	}, cluster.CPUs(0), cluster.Retries(1))
)

// embedderCommand has the test binary be a worker with these functions, which the muster binary cannot be.
const embedderCommand = "embedded-worker"

func workAsEmbedder(name, tokenFile, cacheDir string) error {
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return cluster.Work(ctx, cluster.WorkerConfig{
		Token: string(token), Name: name, CPUs: cpusEach, CacheDir: cacheDir, Commands: true,
		Funcs: []cluster.Handler{square, straggle, parent}, Logger: hclog.Default(),
	})
}

// raiseChildren sees that a parent gets its children's results, that none is doubled, and that none runs on after its end.
func (s *sideLoads) raiseChildren(ctx context.Context, random *rand.Rand) error {
	numbers := random.Perm(10)[:4]
	future, err := parent.Submit(ctx, s.client, numbers)
	if err != nil {
		return err
	}
	s.workflows.Add(1)
	squares, failure := future.Wait(ctx)

	var names []string
	job := &messages.JobRef{Workflow: future.ID(), Step: "parent", Index: 1}
	for child, err := range cluster.List(ctx, s.client, &messages.ListWorkflowsRequest{Parent: job}) {
		if err != nil {
			return err
		}
		s.workflows.Add(1)
		names = append(names, child.Name)
		if err := s.awaitEnd(ctx, child.Id); err != nil {
			return fmt.Errorf("workflow %d outlives its parent: %w", child.Id, err)
		}
	}
	if failure != nil {
		return failure
	}
	if len(names) != 2 {
		return fmt.Errorf("workflow %d has the children %q", future.ID(), names)
	}
	if !slices.EqualFunc(numbers, squares, func(n, square int) bool { return n*n == square }) {
		return fmt.Errorf("workflow %d gave %v as the squares of %v", future.ID(), squares, numbers)
	}
	s.seen.add("parents")
	return nil
}

// awaitEnd waits for a workflow that should be about to end, in whatever state.
func (s *sideLoads) awaitEnd(ctx context.Context, id int64) error {
	ctx, cancel := context.WithTimeout(ctx, hangLimit)
	defer cancel()
	request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: id}}
	return cluster.Watch(ctx, s.client, request, nil, func(*messages.WatchResponse) error { return nil })
}
