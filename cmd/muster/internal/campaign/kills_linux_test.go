package campaign

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func TestKillsDuringStartUpAndSnapshotsLoseNothing(t *testing.T) {
	n, random := newNode(t), rand.New(rand.NewPCG(1, 1))
	killSoon := func(within time.Duration) {
		<-time.After(time.Duration(random.Int64N(int64(within))))
		n.kill()
	}
	// Each submit adds 12 MB to the raft log, so every few rounds a snapshot is under way.
	const rounds, items = 12, 120
	for round := range rounds {
		for range 4 {
			n.start()
			killSoon(time.Duration(round+2) * 20 * time.Millisecond)
		}
		n.serve()
		n.must("submit", n.bulk(fmt.Sprint("w", round), items)...)
		killSoon(150 * time.Millisecond)
	}
	for round := range rounds {
		n.requireBulk(fmt.Sprint("w", round), items)
	}
}
