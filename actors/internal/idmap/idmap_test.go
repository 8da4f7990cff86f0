package idmap

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestItAgreesWithAPlainMapAndKeepsNothingOnceEmpty(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var paged Map[int]
		plain := map[uint64]*int{}
		anyID := func() uint64 {
			return []uint64{0, 1 << 40, math.MaxUint64 - 39}[random.IntN(3)] + random.Uint64N(40)
		}
		puts := random.Float64()
		for step := range 300 {
			if id := anyID(); random.Float64() < puts {
				plain[id] = &step
				paged.Put(id, &step)
			} else {
				delete(plain, id)
				paged.Delete(id)
			}
			id := anyID()
			require.Equal(t, plain[id], paged.Get(id))
			require.Equal(t, len(plain), paged.Len())
		}
		values := paged.Values()
		require.Len(t, values, len(plain))
		for i, id := range slices.Sorted(maps.Keys(plain)) {
			require.Same(t, plain[id], values[i])
			paged.Delete(id)
		}
		require.Empty(t, paged.pages)
	}
}
