//go:build unix

package cluster_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/cluster"
)

// The program must have called cluster.Main, first thing in main.
func ExampleWorkflow_Command() {
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{Square}, Worker: cluster.WorkerConfig{Commands: true}}))
	defer func() { _ = node.Close() }()

	w := cluster.NewWorkflow("mixed")
	squares := Square.Over(w, []int{2, 3})
	said := w.Command([]string{"echo", "it is {}"}, cluster.ForEach(squares)).Output()
	shouted := w.Shell("tr a-z A-Z", cluster.Stdin(said)).Output()
	fmt.Print(must(shouted.Result(ctx, must(w.Submit(ctx, node)))))
	// Output:
	// IT IS 4
	// IT IS 9
}
