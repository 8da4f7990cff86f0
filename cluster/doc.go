// Package cluster runs Muster inside a Go program, or connects a program to a cluster.
//
// [Open] starts a node. With an empty [Config] it is private: it opens no port, keeps its state in a temporary directory
// and runs jobs on a worker of its own. A program whose worker is to run commands calls [Main] first:
//
//	func main() {
//		cluster.Main()
//		node, err := cluster.Open(ctx, cluster.Config{Worker: cluster.WorkerConfig{Commands: true}})
//		...
//		defer node.Close()
//	}
//
// A node is a [Client]. [Submit] hands it a workflow and [Watch] follows that to its end; [messages.Call] and
// [messages.Stream] send any other request of the API.
//
// With [Config.Listen] the node is a server. It writes tokens into its directory, with which other programs [Connect]
// as clients, [Work] as workers, or [Open] further servers. [Inspect] reads the directory of a node that is not running.
//
// When the cluster says no, the error is a [*messages.Refusal]; [messages.CodeOf] gives its kind.
package cluster
