package credentials

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARingTakesALaterTokenOfItsOwnClusterAndNoOther(t *testing.T) {
	first, addresses, now := testKeys(t), []string{"lab1:7460"}, time.Now()
	second := first.Rotate(Client, now)
	third := second.Rotate(Client, now.Add(-time.Hour))
	ring := NewRing(first)
	pass, err := ring.Admit(first.Token(Client, addresses).Text())
	require.NoError(t, err)

	promoted, renumbered, foreign := second.Token(Client, addresses), second.Token(Client, addresses), testKeys(t).Rotate(Client, now).Token(Client, addresses)
	promoted.Kind, foreign.Authority = Server, first.Fingerprint()
	renumbered.secret[0]++
	for _, forged := range []Token{promoted, renumbered, foreign} {
		_, err := ring.Admit(forged.Text())
		require.Error(t, err)
	}
	require.Same(t, first, ring.Keys())

	_, err = ring.Admit(third.Token(Client, addresses).Text())
	require.NoError(t, err)
	require.Error(t, pass.Life.Err())
	for _, earlier := range []*Keys{first, second} {
		_, err = ring.Admit(earlier.Token(Client, addresses).Text())
		require.ErrorContains(t, err, "replaced")
	}
	_, err = ring.Admit(first.Token(Worker, addresses).Text())
	require.NoError(t, err)
}
