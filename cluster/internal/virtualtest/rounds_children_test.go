package virtualtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// parent doubles its input in one child, and leaves another running. Its first attempt fails, so a later one must find both again.
var parent = cluster.Func("parent", func(ctx context.Context, n int) (int, error) {
	own := cluster.ClientOf(ctx)
	doubled, err := double.Submit(ctx, own, n)
	if err == nil {
		_, err = linger.Submit(ctx, own, n)
	}
	if err == nil && cluster.Attempt(ctx).Number == 1 {
		err = errors.New("the first attempt fails")
	}
	if err != nil {
		return 0, err
	}
	return doubled.Wait(ctx)
}, cluster.Retries(1))

var double = cluster.Func("double", func(ctx context.Context, n int) (int, error) { return 2 * n, cluster.Sleep(ctx, 2*time.Second) })

var linger = cluster.Func("linger", func(ctx context.Context, n int) (int, error) { return n, cluster.Sleep(ctx, hangLimit) })

// raiseChildren sees that a parent gets its child's result, that no child is doubled, and that none runs on after the parent's end.
func (s *sideLoads) raiseChildren(ctx context.Context, random *rand.Rand) (bool, error) {
	n := random.IntN(1000)
	future, err := parent.Submit(ctx, s.client, n)
	if err != nil {
		return false, err
	}
	result, err := future.Wait(ctx)
	if err != nil {
		return false, err
	}
	children, err := s.ended(ctx, &messages.ListWorkflowsRequest{Parent: &messages.JobRef{Workflow: future.ID(), Step: "parent", Index: 1}})
	if err != nil {
		return false, fmt.Errorf("the children of workflow %d did not end: %w", future.ID(), err)
	}
	if result != 2*n || len(children) != 2 {
		return false, fmt.Errorf("workflow %d doubled %d to %d, with the children %v", future.ID(), n, result, children)
	}
	return true, nil
}
