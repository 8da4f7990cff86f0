package link

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// bottleneck is a link with an endless buffer, over which a window sends all that it may.
type bottleneck struct {
	window
	rate      int
	roundTrip time.Duration
	now       time.Time
	// free is when the buffer runs empty, and due the receipts to come.
	free time.Time
	due  []flight
}

// run gives the share of the rate that was used, and the longest that a write had to wait in the buffer.
func (b *bottleneck) run(d time.Duration) (used float64, longestWait time.Duration) {
	before := b.received
	for end := b.now.Add(d); b.now.Before(end); {
		for size := b.nextPiece(b.now); size > 0; size = b.nextPiece(b.now) {
			b.sendPiece(b.now, size)
			wait := max(b.free.Sub(b.now), 0) + time.Duration(size)*time.Second/time.Duration(b.rate)
			b.free = b.now.Add(wait)
			b.due = append(b.due, flight{end: b.sent, left: b.free.Add(b.roundTrip)})
			longestWait = max(longestWait, wait)
		}
		b.now = b.due[0].left
		b.acknowledge(b.now, b.due[0].end)
		b.due = b.due[1:]
	}
	return float64(b.received-before) / d.Seconds() / float64(b.rate), longestWait
}

func TestAWindowFillsAnyLinkAndKeepsItsQueueShort(t *testing.T) {
	for _, rate := range []int{50_000, 100_000, 1_000_000, 10_000_000} {
		for _, roundTrip := range []time.Duration{time.Millisecond, 50 * time.Millisecond, 600 * time.Millisecond} {
			t.Run(fmt.Sprint(rate, "/", roundTrip), func(t *testing.T) {
				b := &bottleneck{rate: rate, roundTrip: roundTrip, now: time.Now()}
				used, wait := b.run(2 * time.Minute)
				assert.Greater(t, used, 0.9)
				assert.Less(t, wait, 1300*time.Millisecond)
			})
		}
	}
}

func TestAWindowFollowsALinkThatChanges(t *testing.T) {
	b := &bottleneck{rate: 1_000_000, roundTrip: time.Millisecond, now: time.Now()}
	b.run(5 * time.Second)

	b.roundTrip = 600 * time.Millisecond
	b.run(remeasureAfter + 10*time.Second)
	used, _ := b.run(time.Minute)
	assert.Greater(t, used, 0.9, "after the round trip grew")

	b.rate = 100_000
	b.run(20 * time.Second)
	used, wait := b.run(time.Minute)
	assert.Greater(t, used, 0.9, "after the rate fell")
	assert.Less(t, wait, time.Second)
}

func TestLightTrafficAsksForNoReceipts(t *testing.T) {
	var w window
	now := time.Now()
	assert.False(t, w.sendWhole(now, minWindow/4))
	assert.True(t, w.sendWhole(now, 1))
	assert.False(t, w.fits(now, minWindow*3/4))
}
