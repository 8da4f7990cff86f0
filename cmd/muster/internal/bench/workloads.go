package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// A workload runs n jobs and checks every result.
var workloads = map[string]func(ctx context.Context, client cluster.Client, n int) error{
	"commands": commands, "functions": functions, "submits": submits, "chain": chain, "rounds": rounds, "resident": resident,
}

// Workloads lists what can be measured.
func Workloads() []string {
	return append(slices.Sorted(maps.Keys(workloads)), firstRun, rerun, staged)
}

// IsPrivate reports whether a workload runs on a private node, which is its only server.
func IsPrivate(name string) bool { return name == "commands" || name == "resident" || isPipeline(name) }

func addOne(_ context.Context, n int) (int, error) { return n + 1, nil }

var (
	next = cluster.Func("next", addOne, cluster.CPUs(0))
	// request has the default options, as a service's job would, so it takes a whole core.
	request = cluster.Func("request", addOne)
)

// callers is how many submit at once in the workload submits.
const callers = 64

var countDown = cluster.Iterate("count-down", cluster.Iteration[int, int, int, int, int]{
	Load:   func(_ context.Context, part int) (int, error) { return part, nil },
	Map:    func(_ context.Context, part, _ int) (int, error) { return part, nil },
	Reduce: func(a, b int) int { return a + b },
	Update: func(_ context.Context, left, sum int) (int, *int, error) {
		if left == 1 || sum != 6 {
			return 0, &sum, nil
		}
		return left - 1, nil, nil
	},
}, cluster.CPUs(0), cluster.Spread())

func check(what string, got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("%s is %d, not %d", what, got, want)
	}
	return err
}

func commands(ctx context.Context, client cluster.Client, n int) error {
	program, err := exec.LookPath("true")
	if err != nil {
		return err
	}
	// In any other locale, GNU's true with one argument spends a third of its running time loading the locale.
	return runStep(ctx, client, n, &messages.Step{Run: []string{program}, Env: map[string]string{"LC_ALL": "C"}, Cwd: filepath.Dir(program)})
}

// resident is the shell loop of the manual, with true as its work.
func resident(ctx context.Context, client cluster.Client, n int) error {
	const loop = `while read -r id _ <&3 && IFS= read -r item <&3; do true "$item"; echo $id $? >&4; done`
	return runStep(ctx, client, n, &messages.Step{Run: []string{"sh", "-c", loop}, Resident: true, Cwd: "/"})
}

// runStep runs a step over the numbers from 1 to n, and sees each job succeed.
func runStep(ctx context.Context, client cluster.Client, n int, step *messages.Step) error {
	step.Each = &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: int64(n)}}}}
	submitted, err := cluster.Submit(ctx, client, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
	if err != nil {
		return err
	}
	succeeded, request := 0, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: submitted.Id}, WithJobs: true}
	err = cluster.Watch(ctx, client, request, nil, func(response *messages.WatchResponse) error {
		for _, job := range response.Jobs {
			if job.State != messages.State_STATE_SUCCEEDED {
				return fmt.Errorf("command %d %s: %s", job.Index, job.State.Word(), job.Error)
			}
			succeeded++
		}
		return nil
	})
	return check("the number of commands that succeeded", succeeded, n, err)
}

func functions(ctx context.Context, client cluster.Client, n int) error {
	inputs := make([]int, n)
	for i := range inputs {
		inputs[i] = i
	}
	batch, err := next.Map(ctx, client, inputs)
	if err != nil {
		return err
	}
	results, err := batch.Wait(ctx)
	for i := 0; i < n && err == nil; i++ {
		err = check("a result", results[i], i+1, nil)
	}
	return err
}

// submits has each caller submit its share one job at a time, and only then wait for the results.
func submits(ctx context.Context, client cluster.Client, n int) error {
	failures := make([]error, callers)
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() { failures[caller] = submitShare(ctx, client, caller, n) })
	}
	running.Wait()
	return errors.Join(failures...)
}

func submitShare(ctx context.Context, client cluster.Client, caller, n int) error {
	var futures []*cluster.Future[int]
	for input := caller; input < n; input += callers {
		future, err := request.Submit(ctx, client, input)
		if err != nil {
			return err
		}
		futures = append(futures, future)
	}
	for i, future := range futures {
		result, err := future.Wait(ctx)
		if err := check("a result", result, caller+i*callers+1, err); err != nil {
			return err
		}
	}
	return nil
}

// chain hands each result to the next job, so the last one checks them all.
func chain(ctx context.Context, client cluster.Client, n int) error {
	w := cluster.NewWorkflow("chain")
	last := next.Step(w, 0)
	for range n - 1 {
		last = next.After(w, last)
	}
	run, err := w.Submit(ctx, client)
	if err != nil {
		return err
	}
	result, err := last.Result(ctx, run)
	return check("the last result", result, n, err)
}

func rounds(ctx context.Context, client cluster.Client, n int) error {
	future, err := countDown.Submit(ctx, client, n, []int{1, 2, 3})
	if err != nil {
		return err
	}
	sum, err := future.Wait(ctx)
	return check("the sum of a round", sum, 6, err)
}
