package state

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages/wire"
)

func TestALeadersSnapshotReplacesALogThatIsLongerThanItself(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		n := networkOf(t)
		n.electionTimeout = time.Second
		deposed := n.three()
		n.cutOff("a")
		for i := range maxInFlight {
			deposed.Commit(&wire.Batch{Term: deposed.term.Number, Writes: []*wire.Write{put(fmt.Sprint("lost", i), "1")}}, func(error) {})
		}
		next := n.successor()
		next.fillUntilCompacted(t)
		_, stranded := deposed.log.Bounds()
		require.Greater(t, stranded, next.snapshots.latest().Index)

		n.connect("a")
		require.NoError(t, next.commit(put("after", "1")))
		n.awaitContents("a", contents(t, next))
	})
}
