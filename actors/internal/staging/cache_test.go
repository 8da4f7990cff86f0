package staging

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCacheKeepsWhatWasUsedLastAndNoErrors(t *testing.T) {
	var c cache
	loads := ""
	get := func(name string, err error) {
		_, _ = cached(&c, 2600, cacheKey{1, name}, func() (string, int, error) {
			loads += name
			return name, 1000, err
		})
	}
	for _, name := range "abacab" {
		get(string(name), nil)
	}
	get("e", errors.New("failed"))
	get("e", nil)
	require.Equal(t, "abcbee", loads)
	c.release(1)
	require.Zero(t, c.weight+c.recent.Len()+len(c.entries))
}
