package replication

import (
	"time"

	"github.com/hashicorp/raft"
)

const (
	// A batch should take about batchTime: long enough that the round trip hardly counts, and short enough that little
	// is sent again after a break, and that commits keep coming.
	batchTime     = 2 * time.Second
	minBatchBytes = 64 << 10
	maxBatchBytes = 32 << 20
	// entryOverhead is about what an entry takes on the wire beside its data.
	entryOverhead = 100
)

// budget is how many bytes of entries are sent to a follower in one request. The zero value is minBatchBytes.
type budget struct{ doublings int }

func (b *budget) bytes() int { return minBatchBytes << b.doublings }

// adjust learns from a request of that size.
func (b *budget) adjust(size int, took time.Duration, delivered bool) {
	switch {
	case !delivered || took > 2*batchTime:
		b.doublings = max(0, b.doublings-1)
	case took < batchTime && 2*size > b.bytes() && b.bytes() < maxBatchBytes:
		b.doublings++
	}
}

// fill returns as many entries as fit the budget, and always at least one, starting with the first of those offered.
// When those run out it continues with the entries that more returns, until that returns nil.
func fill(offered []*raft.Log, budget int, more func(index uint64) *raft.Log) (entries []*raft.Log, size int) {
	for len(offered) > 0 {
		var next *raft.Log
		if len(entries) < len(offered) {
			next = offered[len(entries)]
		} else {
			next = more(entries[len(entries)-1].Index + 1)
		}
		if next == nil || len(entries) > 0 && size+weight(next) > budget {
			break
		}
		entries = append(entries, next)
		size += weight(next)
	}
	return entries, size
}

func weight(entry *raft.Log) int { return len(entry.Data) + entryOverhead }

// endOf is the last index that a request shows the follower to share with the leader, if it succeeds.
func endOf(request *raft.AppendEntriesRequest) uint64 {
	return request.PrevLogEntry + uint64(len(request.Entries))
}

// limitCommit keeps a request from committing past its own end. raft's follower commits up to the end of its log, which
// beyond the request may hold a deposed leader's entries.
func limitCommit(request *raft.AppendEntriesRequest) {
	if end := endOf(request); request.LeaderCommitIndex > end {
		request.LeaderCommitIndex = end
	}
}
