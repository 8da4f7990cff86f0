// Package cluster runs Go functions and commands as durable jobs: inside your program, with no database,
// or on a pool of machines that may fail.
//
// # A first job
//
// Name a function with [Func], [Open] a node that has it, and submit:
//
//	var Square = cluster.Func("square", func(ctx context.Context, n int) (int, error) {
//		return n * n, nil
//	}, cluster.Retries(2))
//
//	node, err := cluster.Open(ctx, cluster.Config{Dir: "data", Funcs: []cluster.Handler{Square}})
//	defer node.Close()
//
//	future, err := Square.Submit(ctx, node, 7)
//	n, err := future.Wait(ctx) // 49
//
//	batch, err := Square.Map(ctx, node, []int{1, 2, 3}, cluster.Key("first-batch"))
//	squares, err := batch.Wait(ctx) // [1 4 9]
//
// What is submitted is on disk. If the program is killed and submits the same [Key] again, it gets the same
// batch, and only the jobs with no committed result run. So a job may run more than once, but has one outcome.
//
// # Inside a function
//
// Its context gives it [Attempt], with a key that is the same for each try; [Log]; and [Checkpoint] and
// [Restore], to go on where the last try stopped. An error or a panic fails the attempt, and a [Permanent]
// error the job. When it should stop, its context ends, and [context.Cause] says why.
//
// [ClientOf] gives it its cluster, to submit children and wait for them without holding a core.
//
// # In a service
//
// [Middleware] wraps each call, and [Meta] carries a trace to it. [Node.Shutdown] lets the running jobs finish, and
// [StrictInput] catches a queued input that a deploy has made unreadable. docs/services.md has the rest.
//
// # Workflows
//
// Steps are typed, and one can fan out over what another returns:
//
//	w := cluster.NewWorkflow("words")
//	files := List.Step(w, "books") // Step[[]string]
//	counts := Count.Each(w, files) // Step[[]int]
//	total := Sum.After(w, counts)  // Step[int]
//	run, err := w.Submit(ctx, node)
//	n, err := total.Result(ctx, run)
//
// [Workflow.Command] adds a program, for a worker that has [WorkerConfig.Commands] in a process that has
// called [Main]. [Iterate] runs map-reduce-update rounds as a gang.
//
// # More machines
//
// With [Config.Listen] the node is a server, and writes tokens into its directory. With those, other
// programs [Work] as workers, [Open] further servers, or [Connect] as clients:
//
//	err = cluster.Work(ctx, cluster.WorkerConfig{Token: workerToken, Funcs: []cluster.Handler{Square}})
//
//	client, err := cluster.Connect(ctx, clientToken)
//	future, err := Square.Submit(ctx, client, 7)
//
// Every call takes any [Client]: a node, a remote client, or a simulated pool of package testkit.
//
// # Cancelling and listening
//
// [Run.Cancel], a [Deadline], a [CancelFile] or a [Detector] cancels a workflow. [OnCancel] and [OnEvents]
// call a function with the news; [Node.SubscribeCancellation] and [Node.SubscribeEvents] send it to your own
// actors, in [Node.ActorSystem] or in a [Config.System] that you supply.
//
// # Errors, and the rest of the API
//
// A workflow that does not succeed gives a [*Failure]. When the cluster says no, the error is a
// [*messages.Refusal], and [messages.CodeOf] gives its kind. [Submit] and [Watch] take a workflow as a message,
// and [messages.Call] and [messages.Stream] send any other request. [Inspect] reads the directory of a node
// that is not running.
package cluster
