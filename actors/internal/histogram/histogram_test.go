package histogram

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestADistributionIsWithinTwoPercentOfTheSortedValues(t *testing.T) {
	// One histogram serves every round, as it serves every step.
	var h Histogram
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(1e-9, 1e18), 1, 60).Draw(t, "values")
		for _, value := range append([]float64{0, -1, math.NaN()}, values...) {
			h.Add(value)
		}
		slices.Sort(values)
		rank := func(part float64) float64 { return values[int(math.Ceil(part*float64(len(values))))-1] }
		d := h.Take()
		require.EqualValues(t, len(values), d.Count)
		require.InEpsilon(t, rank(0.5), d.Median, 0.02)
		require.InEpsilon(t, rank(0.95), d.P95, 0.02)
		require.Equal(t, rank(1), d.Max)
		for _, bucket := range d.Buckets {
			require.LessOrEqual(t, bucket.Low, values[0])
			require.Less(t, values[bucket.Count-1], bucket.High)
			values = values[bucket.Count:]
		}
		require.Empty(t, values)
		require.Nil(t, h.Take())
	})
}
