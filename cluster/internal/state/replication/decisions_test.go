package replication

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

const lease = 500 * time.Millisecond

var epoch = time.Unix(1_000_000, 0)

// roundTrips notes round trips that follow each other, and gives the end of the last.
func roundTrips(d *distance, from time.Time, lengths ...time.Duration) time.Time {
	for _, length := range lengths {
		d.note(from, from.Add(length))
		from = from.Add(length)
	}
	return from
}

func TestPatienceFollowsASlowSpellAndThenForgetsIt(t *testing.T) {
	var d distance
	now := roundTrips(&d, epoch, time.Millisecond, 8*time.Second, time.Millisecond, time.Millisecond)
	require.Equal(t, lease, d.patience(now, lease), "a lone pause does not count")

	now = roundTrips(&d, now, 600*time.Millisecond, 600*time.Millisecond)
	require.Equal(t, 2500*time.Millisecond, d.patience(now, lease))
	now = roundTrips(&d, now, time.Millisecond, time.Millisecond, time.Millisecond)
	require.Equal(t, 2500*time.Millisecond, d.patience(now.Add(distanceWindow), lease))
	require.Equal(t, lease, d.patience(now.Add(2*distanceWindow), lease))

	now = roundTrips(&d, now.Add(time.Hour), time.Minute, time.Minute)
	require.Equal(t, exchangeTimeout, d.patience(now, lease))
}

func TestAnElectionAfterAPauseIsNotTakenForASlowLink(t *testing.T) {
	patienceAfter := func(lastTerm uint64) time.Duration {
		var d leaderDistance
		d.hear(2, epoch)
		d.hear(2, epoch.Add(9*time.Second))
		end := epoch.Add(9600 * time.Millisecond)
		d.hear(lastTerm, end)
		return d.patience(end, lease)
	}
	require.Equal(t, lease, patienceAfter(4))
	require.Equal(t, 2500*time.Millisecond, patienceAfter(2), "the same gaps within one term are a slow link")
}

func TestRoundTripsThatOnePauseHeldUpCountOnce(t *testing.T) {
	var d distance
	end := epoch.Add(9 * time.Second)
	for i := range 5 {
		d.note(epoch.Add(time.Duration(i)*time.Second), end)
	}
	require.Equal(t, lease, d.patience(end, lease))
}

func TestAServerThatIsAlwaysALittleShortKeepsUp(t *testing.T) {
	var p Pursuit
	at := func(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }
	for second := range 10 {
		p.Observe(at(second), uint64(100*second), uint64(100*second+2))
	}
	require.Equal(t, at(8), p.CurrentAt())
	p.Observe(at(60), 901, 5000)
	require.Equal(t, at(8), p.CurrentAt())
	p.Observe(at(61), 4000, 5000)
	require.Equal(t, at(9), p.CurrentAt(), "what it has now is still old")
	p.Observe(at(62), 5000, 5000)
	require.Equal(t, at(62), p.CurrentAt())
}

func TestABatchIsFilledByBytes(t *testing.T) {
	entry := func(index uint64) *raft.Log {
		if index > 20 {
			return nil
		}
		return &raft.Log{Index: index, Data: make([]byte, 1000-entryOverhead)}
	}
	for budget, want := range map[int]int{1: 1, 2999: 2, 10_000: 10, 1 << 20: 20} {
		entries, size := fill([]*raft.Log{entry(1), entry(2), entry(3)}, budget, entry)
		require.Len(t, entries, want)
		require.EqualValues(t, want, entries[want-1].Index)
		require.Equal(t, 1000*want, size)
	}
	entries, _ := fill(nil, 1<<20, entry)
	require.Empty(t, entries)
}

func TestTheBudgetSettlesAtWhatTheLinkCarriesInSeconds(t *testing.T) {
	var b budget
	settle := func(rate int) int {
		for range 30 {
			b.adjust(b.bytes(), time.Duration(b.bytes())*time.Second/time.Duration(rate), true)
		}
		return b.bytes()
	}
	require.Equal(t, maxBatchBytes, settle(1<<30))
	require.Equal(t, 256<<10, settle(100_000))
	b.adjust(10, time.Millisecond, true)
	require.Equal(t, 256<<10, b.bytes(), "a small request says nothing of the rate")
	b.adjust(10, time.Millisecond, false)
	require.Equal(t, 128<<10, b.bytes())
	require.Equal(t, minBatchBytes, settle(1000))
}

func TestARequestCommitsNoFurtherThanItsOwnEnd(t *testing.T) {
	request := &raft.AppendEntriesRequest{PrevLogEntry: 5, Entries: []*raft.Log{{Index: 6}}, LeaderCommitIndex: 9}
	limitCommit(request)
	require.EqualValues(t, 6, request.LeaderCommitIndex)
	request.LeaderCommitIndex = 4
	limitCommit(request)
	require.EqualValues(t, 4, request.LeaderCommitIndex)
}
