//go:build unix

package cluster_test

import (
	"context"
	"fmt"

	"github.com/muster/muster/cluster"
)

// The shell starts once for each slot, and answers each number with its square.
func ExampleMapResident() {
	ctx := context.Background()
	node := must(cluster.Open(ctx, cluster.Config{Worker: cluster.WorkerConfig{Commands: true}}))
	defer func() { _ = node.Close() }()

	const loop = `while read -r id _ <&3 && read -r n <&3; do
		square=$((n * n))
		printf '%s 0 %d\n%s' $id ${#square} $square >&4
	done`
	squares := must(cluster.MapResident[int](ctx, node, []string{"sh", "-c", loop}, []int{2, 3, 12}))
	fmt.Println(must(squares.Wait(ctx)))
	// Output: [4 9 144]
}
