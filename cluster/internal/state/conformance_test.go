package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/conformance"
)

func TestTheStoreConforms(t *testing.T) {
	conformance.TestStore(t, func(t *testing.T, test func(conformance.Store)) {
		n := newNetwork(t)
		first := n.three()
		store := underTest(t, first)
		store.Depose = func() conformance.Store {
			require.NoError(t, first.TransferLeadership(t.Context(), Server{ID: n.stores["b"].ID(), Address: "b"}))
			return underTest(t, n.successor())
		}
		test(store)
	})
}

func underTest(t *testing.T, l leader) conformance.Store {
	return conformance.Store{
		Store: l.Store, Term: l.term.Number,
		Await: func(done func() bool) { require.Eventually(t, done, patience, poll) },
	}
}
