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
	// Each submit adds 12 MB to the raft log, so after every few a snapshot is under way.
	const submits, items = 12, 120
	for i := range submits {
		for range 4 {
			n.start()
			killSoon(time.Duration(i+2) * 20 * time.Millisecond)
		}
		n.serve()
		n.must("submit", n.bulk(fmt.Sprint("w", i), items)...)
		killSoon(150 * time.Millisecond)
	}
	for i := range submits {
		n.requireBulk(fmt.Sprint("w", i), items)
	}
}
