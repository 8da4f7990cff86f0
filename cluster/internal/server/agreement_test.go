package server

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func everyServerHas(names ...string) func() []string { return func() []string { return names } }

func TestAFeatureCannotBeClaimedWhileAServerThatLacksItJoins(t *testing.T) {
	var a agreement
	a.update(everyServerHas("a", "b"))
	claimed, end := a.beginJoin([]string{"b"})
	require.Empty(t, claimed)
	a.update(everyServerHas("a", "b"))
	require.False(t, a.claim("a"), "the newcomer is not yet among the servers that were asked")
	require.True(t, a.claim("b"))

	end()
	a.update(everyServerHas("a", "b"))
	require.True(t, a.claim("a"), "its join has failed")
}

func TestAClaimBindsJoinsForTheRestOfItsTerm(t *testing.T) {
	var a agreement
	a.update(everyServerHas("a"))
	require.True(t, a.claim("a"))
	claimed, end := a.beginJoin(nil)
	end()
	require.Equal(t, []string{"a"}, claimed)
	require.True(t, a.claim("a"))

	a.beginTerm()
	require.False(t, a.claim("a"))
}
