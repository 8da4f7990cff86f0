package testkit

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/conformance"
)

// withBarePool runs a test, from a few seeds, on a pool with no worker whose leader has been replaced by the test's.
func withBarePool(t *testing.T, test func(*Pool)) {
	for seed := range uint64(3) {
		require.NoError(t, Run(seed, func(sim *Sim) {
			p := sim.Cluster(Workers(0))
			p.CrashLeader()
			p.data.tree.Clear()
			test(p)
		}))
	}
}

func TestTheSimulatedStoreConforms(t *testing.T) {
	conformance.TestStore(t, func(t *testing.T, test func(conformance.Store)) {
		withBarePool(t, func(p *Pool) { test(storeOfNextTerm(p)) })
	})
}

func storeOfNextTerm(p *Pool) conformance.Store {
	p.term++
	s := p.newStore(p.newNode("leader"))
	return conformance.Store{
		Store: s, Term: p.term,
		Await: func(done func() bool) { p.sim.Await("the store", done) },
		Depose: func() conformance.Store {
			s.depose()
			return storeOfNextTerm(p)
		},
	}
}

func TestTheSimulatedLinkConforms(t *testing.T) {
	conformance.TestLink(t, func(t *testing.T, test func(conformance.Link)) {
		withBarePool(t, func(p *Pool) {
			worker, leaderProbe := NewProbe[any](p.sim), NewProbe[any](p.sim)
			n := p.newNode("leader")
			p.leader = &leader{node: n, store: p.newStore(n), pid: leaderProbe.PID()}
			w := &Worker{pool: p, node: p.newNode("w"), executor: &executor{}}
			test(conformance.Link{
				Link: dialer{w, w.node}, Root: p.sim.system.Root, EndTerm: p.CrashLeader,
				Worker: conformance.Probe{PID: worker.PID(), Next: worker.Expect},
				Leader: conformance.Probe{PID: leaderProbe.PID(), Next: leaderProbe.Expect},
			})
		})
	})
}
