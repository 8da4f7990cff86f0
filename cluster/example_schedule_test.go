package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster/muster/cluster"
)

func ExampleFunction_Schedule() {
	ctx := context.Background()
	report := cluster.Func("report", func(ctx context.Context, team string) (string, error) {
		// After downtime a run is late, so it goes by its due time and not by the clock.
		return fmt.Sprintf("%s until %s", team, cluster.Attempt(ctx).DueAt), nil
	})
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{report}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close() }()

	// A service makes this call each time that it starts.
	status, err := report.Schedule(ctx, node, "nightly", "0 3 * * *", "sales", cluster.TimeZone("Asia/Tokyo"), cluster.Retries(2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the next run is at", status.NextDueAt.AsTime().Format("15:04 MST"))
	// Output: the next run is at 18:00 UTC
}
