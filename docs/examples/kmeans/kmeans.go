package main

import (
	"context"
	"math"
	"slices"

	"github.com/muster/muster/cluster"
)

type point = []float64

// part tells a mapper which rows are its own: those whose number leaves Share when divided by Of.
type part struct {
	File      string
	Share, Of int
}

// tally is, for each centre, how many points are nearest to it and their sum.
type tally struct {
	Sizes []int
	Sums  []point
	// Error is the sum of the squared distances.
	Error float64
}

type clustering struct {
	Centres []point
	Sizes   []int
	Error   float64
}

// steps is Lloyd's algorithm. The model is the centres.
var steps = cluster.Iteration[part, []point, []point, tally, clustering]{
	Load: load, Map: assign, Reduce: add, Update: recentre,
}

func load(ctx context.Context, p part) (mine []point, err error) {
	points, err := readPoints(p.File)
	for i := p.Share; i < len(points); i += p.Of {
		mine = append(mine, points[i])
	}
	cluster.Log(ctx).Info("loaded", "rows", len(mine))
	return mine, err
}

func assign(_ context.Context, points, centres []point) (tally, error) {
	t := tally{Sizes: make([]int, len(centres))}
	for _, centre := range centres {
		t.Sums = append(t.Sums, make(point, len(centre)))
	}
	for _, p := range points {
		nearest, least := 0, math.Inf(1)
		for i, centre := range centres {
			if d := squaredDistance(p, centre); d < least {
				nearest, least = i, d
			}
		}
		t.Sizes[nearest]++
		t.Error += least
		addTo(t.Sums[nearest], p)
	}
	return t, nil
}

func add(a, b tally) tally {
	for i := range a.Sizes {
		a.Sizes[i] += b.Sizes[i]
		addTo(a.Sums[i], b.Sums[i])
	}
	a.Error += b.Error
	return a
}

// recentre ends the iteration when no centre moves.
func recentre(_ context.Context, centres []point, t tally) ([]point, *clustering, error) {
	next := t.Sums
	for i, size := range t.Sizes {
		for j := range next[i] {
			next[i][j] /= float64(size)
		}
		if size == 0 {
			next[i] = centres[i]
		}
	}
	if slices.EqualFunc(next, centres, slices.Equal) {
		return nil, &clustering{centres, t.Sizes, t.Error}, nil
	}
	return next, nil, nil
}

func addTo(sum, p point) {
	for i, x := range p {
		sum[i] += x
	}
}

func squaredDistance(a, b point) (sum float64) {
	for i := range a {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	return sum
}
