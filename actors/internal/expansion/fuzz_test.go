package expansion

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzExpand checks that a value stays within its limit, and that any text comes out as it is once its dollar signs are doubled.
func FuzzExpand(f *testing.F) {
	f.Add("$A/${B:-${A:+x$$}}:${EMPTY}")
	f.Add(strings.Repeat("${B:-", maxDepth+1) + strings.Repeat("}", maxDepth+1))
	lookup := func(name string) (string, bool) {
		value, isSet := map[string]string{"A": "$B a", "EMPTY": ""}[name]
		return value, isSet
	}
	f.Fuzz(func(t *testing.T, text string) {
		const limit = 32
		if expanded, err := Expand(text, lookup, limit); err == nil {
			require.LessOrEqual(t, len(expanded), limit)
		}
		if !strings.Contains(text, "~") {
			expanded, err := Expand(strings.ReplaceAll(text, "$", "$$"), lookup, len(text))
			require.NoError(t, err)
			require.Equal(t, text, expanded)
		}
	})
}
