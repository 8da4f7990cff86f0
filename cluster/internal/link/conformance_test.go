package link

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/conformance"
)

func TestTheLinkConformsWithinAProcess(t *testing.T) {
	testConformance(t, func(b *bench) Route { return b.local })
}

func TestTheLinkConformsOverTLS(t *testing.T) {
	testConformance(t, func(b *bench) Route { return b.networked })
}

func testConformance(t *testing.T, routeOf func(*bench) Route) {
	// A dial waits some seconds for a server to lead before it fails.
	t.Parallel()
	conformance.TestLink(t, func(t *testing.T, test func(conformance.Link)) {
		b := newBench(t)
		leading := b.local.Local.LeaderView()
		b.local.Local.LeaderView = func() LeaderView {
			if leading.Term.Life.Err() != nil {
				return LeaderView{}
			}
			return leading
		}
		dialer := NewDialer(b.system, routeOf(b), nil)
		defer dialer.Close()
		test(conformance.Link{
			Link: dialer, Root: b.system.Root, Worker: b.worker.forSuite(t), Leader: b.leader.forSuite(t), EndTerm: b.endTerm,
		})
	})
}

func (p probe) forSuite(t *testing.T) conformance.Probe {
	return conformance.Probe{PID: p.pid, Next: func() (message any) {
		select {
		case message = <-p.messages:
		case <-time.After(time.Minute):
			require.FailNow(t, "no message came")
		}
		return message
	}}
}
