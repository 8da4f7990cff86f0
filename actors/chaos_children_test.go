package actors_test

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
)

// brood is a parent's input: its children nap for these times.
type brood struct {
	Naps []time.Duration
	// Limited puts them under a key that random workflows have too.
	Limited bool
}

// parentOfNaps is parked while its children run, and adds up their results.
var parentOfNaps = cluster.Func("parentOfNaps", func(ctx context.Context, b brood) (sum time.Duration, _ error) {
	own := cluster.ClientOf(ctx)
	// Nobody waits for this one, so only its parent's end can stop it.
	if _, err := nap.Submit(ctx, own, blink, cluster.Key("idle"), cluster.Delay(24*time.Hour)); err != nil {
		return 0, err
	}
	options := []cluster.Option{cluster.CPUs(1)}
	if b.Limited {
		options = append(options, cluster.Limit("a", 2))
	}
	children, err := nap.Map(ctx, own, b.Naps, options...)
	if err != nil {
		return 0, err
	}
	results, err := children.Wait(ctx)
	for _, result := range results {
		sum += result
	}
	return sum, err
})

// randomParents submits parents that may take all the cores that their children need. It returns a function that checks their sums.
func (s *scene) randomParents(m mix) (check func()) {
	r := s.Rand()
	broods := make([]brood, 1+r.IntN(3))
	sums := make([]time.Duration, len(broods))
	for i := range broods {
		broods[i].Limited = m.limits && r.IntN(2) == 0
		for range 1 + r.IntN(3) {
			takes := time.Millisecond<<r.IntN(14) + time.Duration(i)
			broods[i].Naps = append(broods[i].Naps, takes)
			sums[i] += takes
		}
	}
	parents, err := parentOfNaps.Map(s.Context(), s.Pool, broods, cluster.CPUs(float64(r.IntN(3))/2), cluster.Retries(r.IntN(2)))
	require.NoError(s, err)
	if r.IntN(6) == 0 {
		s.Advance(time.Millisecond << r.IntN(13))
		s.cancel(parents.ID())
	}
	return func() {
		err := parents.Each(s.Context(), func(i int, sum time.Duration, err error) error {
			require.True(s, err != nil || sum == sums[i], "job %d of workflow %d has the results of other children", i+1, parents.ID())
			return nil
		})
		if err != nil {
			require.ErrorAs(s, err, new(*cluster.Failure))
		}
	}
}
