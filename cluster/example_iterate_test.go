package cluster_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/muster/muster/cluster"
)

// Gradient descent towards the mean of numbers that three mappers hold.
func ExampleIterate() {
	descend := cluster.Iterate("descend", cluster.Iteration[[]float64, []float64, float64, float64, float64]{
		Load: func(_ context.Context, part []float64) ([]float64, error) { return part, nil },
		Map: func(_ context.Context, numbers []float64, guess float64) (slope float64, err error) {
			for _, x := range numbers {
				slope += guess - x
			}
			return slope, nil
		},
		Reduce: func(a, b float64) float64 { return a + b },
		Update: func(_ context.Context, guess, slope float64) (float64, *float64, error) {
			if math.Abs(slope) < 1e-6 {
				return guess, &guess, nil
			}
			return guess - slope/10, nil, nil
		},
	}, cluster.CPUs(0))

	ctx := context.Background()
	node, err := cluster.Open(ctx, cluster.Config{Funcs: []cluster.Handler{descend}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = node.Close() }()

	future, err := descend.Submit(ctx, node, 0, [][]float64{{1, 2}, {3, 4}, {5, 6}})
	if err != nil {
		log.Fatal(err)
	}
	mean, err := future.Wait(ctx)
	fmt.Printf("%.3f %v\n", mean, err)
	// Output: 3.500 <nil>
}
