package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/cluster"
)

func ExampleRun_Usage() {
	ctx := context.Background()
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{Square}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close() }()

	workflow := cluster.NewWorkflow("squares")
	Square.Over(workflow, []int{1, 2, 3})
	run, err := workflow.Submit(ctx, node)
	if err != nil {
		log.Fatal(err)
	}
	if err := run.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	steps, err := run.Usage(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range steps {
		fmt.Println(step.Step, step.Jobs, "jobs; the slowest took under a minute:", step.Seconds.Max < 60)
	}
	// Output: square 3 jobs; the slowest took under a minute: true
}
