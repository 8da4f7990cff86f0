package footprint

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	mib      = 1 << 20
	gib      = 1 << 30
	readCost = 40 * time.Microsecond
	// measureCost is for each MiB that is resident.
	measureCost = 10 * time.Microsecond
)

// story gives a tree's counters at an age, and what it really holds.
type story func(age time.Duration) (counters Reading, held int64)

type scriptedTree struct {
	story           story
	age, spent      time.Duration
	looks, measures int
}

func (t *scriptedTree) Read() Reading {
	t.looks++
	t.spent += readCost
	counters, _ := t.story(t.age)
	return counters
}

func (t *scriptedTree) Proportional() int64 {
	t.measures++
	counters, held := t.story(t.age)
	t.spent += time.Duration(counters.Resident/mib) * measureCost
	return held
}

func (t *scriptedTree) Spent() time.Duration { return t.spent }

type watched struct {
	*scriptedTree
	Watch
	stopped bool
}

func follow(s story, limit int64, crowd int, until time.Duration) watched {
	w := watched{scriptedTree: &scriptedTree{story: s}}
	w.Watch = NewWatch(w.scriptedTree, limit)
	for !w.stopped && w.Due() < until {
		w.age = w.Due()
		w.stopped = w.Look(w.age, 0, crowd)
	}
	return w
}

func alone(size int64) (Reading, int64) {
	return Reading{Resident: size, Largest: size, Faulted: size, HighWater: size}, size
}

// grown is the size of something that grows at a rate in bytes a second, from an age on.
func grown(age, from time.Duration, rate float64) int64 {
	return int64(max(0, age-from).Seconds() * rate)
}

// forked is a parent of 200 MiB with eight children, which have copied so many bytes and made so many faults.
func forked(copied, faulted int64) (Reading, int64) {
	return Reading{Resident: 9 * 200 * mib, Largest: 200 * mib, Faulted: 200*mib + faulted}, 200*mib + copied
}

func TestOneProcessNeedsNoProportionalSize(t *testing.T) {
	w := follow(func(age time.Duration) (Reading, int64) { return alone(min(grown(age, 0, gib), 50*gib)) }, 64*gib, 1, time.Hour)
	assert.False(t, w.stopped)
	assert.Zero(t, w.measures)
	assert.EqualValues(t, 50*gib, w.Usage().PeakMemory)
}

func TestSharedPagesCountOnceAndAreMeasuredOnceWhileNothingChanges(t *testing.T) {
	w := follow(func(time.Duration) (Reading, int64) { return forked(0, 0) }, 300*mib, 1, time.Hour)
	assert.False(t, w.stopped)
	assert.Equal(t, 1, w.measures)
	assert.EqualValues(t, 200*mib, w.Usage().PeakMemory)
}

func TestCopyingSharedPagesPassesALimitThoughNoResidentSizeGrows(t *testing.T) {
	w := follow(func(age time.Duration) (Reading, int64) {
		copied := min(grown(age, time.Minute, 100*mib), 1600*mib)
		return forked(copied, copied)
	}, 500*mib, 1, time.Hour)
	assert.True(t, w.stopped)
	assert.Less(t, w.Usage().PeakMemory, int64(600*mib))
}

func TestFaultsThatAddNothingCostLittle(t *testing.T) {
	w := follow(func(age time.Duration) (Reading, int64) { return forked(0, grown(age, 0, gib)) }, 0, 0, time.Hour)
	assert.Less(t, w.spent, time.Hour/4000)
}

func TestAFastGrowerIsStoppedCloseToItsLimit(t *testing.T) {
	for _, from := range []time.Duration{0, time.Second, time.Hour} {
		w := follow(func(age time.Duration) (Reading, int64) { return alone(mib + grown(age, from, 2*gib)) }, gib, 1, 2*time.Hour)
		assert.True(t, w.stopped)
		assert.Less(t, w.Usage().PeakMemory, int64(gib+gib/20), from)
	}
}

func TestACrowdSharesOneBudget(t *testing.T) {
	for _, crowd := range []int{4, 32, 256} {
		w := follow(func(time.Duration) (Reading, int64) { return alone(99 * mib) }, 100*mib, crowd, time.Hour)
		assert.Less(t, w.spent*time.Duration(crowd), time.Hour/100, crowd)
	}
}

func TestAPeakBetweenLooksIsReportedUnlessFilesMayExplainIt(t *testing.T) {
	for files, want := range map[int64]int64{5 * mib: 895 * mib, 400 * mib: 20 * mib} {
		w := follow(func(time.Duration) (Reading, int64) {
			return Reading{Resident: 20 * mib, Largest: 20 * mib, Files: files, HighWater: 900 * mib, CPUTime: time.Second}, 20 * mib
		}, 100*mib, 1, time.Minute)
		w.End(900*mib, time.Millisecond)
		assert.False(t, w.stopped)
		assert.Equal(t, Usage{PeakMemory: want, CPUTime: time.Second}, w.Usage())
	}
}
