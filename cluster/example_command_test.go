//go:build unix

package cluster_test

import (
	"context"
	"fmt"
	"os"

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

func ExampleWorkflow_Bash() {
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Worker: cluster.WorkerConfig{Commands: true}}))
	defer func() { _ = node.Close() }()

	w := cluster.NewWorkflow("pairs")
	said := w.Bash(`words=({}); echo "${#words[@]}: ${words[*]}"`, cluster.Items("a", "b c", "d"), cluster.ItemsPerJob(2)).Output()
	fmt.Print(must(said.Result(ctx, must(w.Submit(ctx, node)))))
	// Output:
	// 2: a b c
	// 1: d
}

// The second run finds the outputs up to date, and starts nothing.
func ExampleNamedOutput() {
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Worker: cluster.WorkerConfig{Commands: true}}))
	defer func() { _ = node.Close() }()
	dir := must(os.MkdirTemp("", "report"))
	defer func() { _ = os.RemoveAll(dir) }()

	w := cluster.NewWorkflow("report")
	greet := w.Shell("echo hello {} > {greeting}", cluster.Dir(dir), cluster.Items("Ada", "Max"), cluster.NamedOutput("greeting", "out/{}.txt"))
	w.Shell("cat {greeting} > all.txt", cluster.Dir(dir), cluster.After(greet), cluster.Outputs("all.txt"))
	for range 2 {
		run := must(w.Submit(ctx, node))
		if err := run.Wait(ctx); err != nil {
			panic(err)
		}
		fmt.Println(must(run.Status(ctx)).Reused, "reused")
	}
	fmt.Printf("%s", must(os.ReadFile(dir+"/all.txt")))
	// Output:
	// 0 reused
	// 3 reused
	// hello Ada
	// hello Max
}
