package raftlog

import (
	"bytes"
	"os"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk"
)

func open(t *testing.T, dir string, segmentBytes int64) *Log {
	l, err := Open(dir, Options{SegmentBytes: segmentBytes, Drive: disk.Real{}})
	require.NoError(t, err)
	return l
}

func create(t *testing.T, segmentBytes int64) *Log {
	dir := t.TempDir()
	require.NoError(t, Create(dir))
	return open(t, dir, segmentBytes)
}

// crash reopens the log without the note that Close leaves.
func crash(t *testing.T, l *Log) *Log {
	require.NoError(t, l.closeFiles())
	return open(t, l.dir, l.options.SegmentBytes)
}

func entry(index, term uint64) *raft.Log {
	return &raft.Log{Index: index, Term: term, Data: bytes.Repeat([]byte{byte('a' + index)}, 50)}
}

func requireBounds(t *testing.T, l *Log, first, last uint64) {
	gotFirst, gotLast := l.Bounds()
	require.Equal(t, [2]uint64{first, last}, [2]uint64{gotFirst, gotLast})
}

func spoil(t *testing.T, l *Log, index uint64) {
	_, err := l.tail().file.WriteAt([]byte("?"), l.tail().offsets[index-1]+headerSize)
	require.NoError(t, err)
}

func TestATornAppendIsDroppedAndNeverComesBack(t *testing.T) {
	l := create(t, 1<<20)
	require.NoError(t, l.StoreLog(entry(1, 1)))
	require.NoError(t, l.StoreLogs([]*raft.Log{entry(2, 1), entry(3, 1)}))
	spoil(t, l, 2)

	l = crash(t, l)
	requireBounds(t, l, 1, 1)
	require.NoError(t, l.StoreLog(entry(2, 2)))
	l = crash(t, l)
	requireBounds(t, l, 1, 2)
	require.NoError(t, l.Close())
}

func TestDamageBeforeALaterAppendIsRefused(t *testing.T) {
	l := create(t, 1<<20)
	require.NoError(t, l.StoreLog(entry(1, 1)))
	require.NoError(t, l.StoreLog(entry(2, 1)))
	spoil(t, l, 1)
	require.ErrorIs(t, l.GetLog(1, new(raft.Log)), disk.ErrDamaged)

	require.NoError(t, l.closeFiles())
	_, err := Open(l.dir, l.options)
	require.ErrorIs(t, err, disk.ErrDamaged)
}

func TestBothEndsCanBeDroppedAcrossSegments(t *testing.T) {
	l := create(t, 150) // Two entries fill a segment.
	for index := range uint64(12) {
		require.NoError(t, l.StoreLog(entry(index+1, 1)))
	}
	require.NoError(t, l.Compact(6))
	require.NoError(t, l.DropFrom(9))
	l = crash(t, l)
	requireBounds(t, l, 3, 8)
	require.Equal(t, raft.ErrLogNotFound, l.GetLog(2, new(raft.Log)))
	require.Equal(t, raft.ErrLogNotFound, l.GetLog(9, new(raft.Log)))

	require.Error(t, l.StoreLog(entry(10, 2)))
	require.NoError(t, l.StoreLog(entry(9, 2)))
	var got raft.Log
	require.NoError(t, l.GetLog(9, &got))
	require.Equal(t, entry(9, 2), &got)

	require.NoError(t, l.Restart(100, 3))
	l = crash(t, l)
	requireBounds(t, l, 100, 100)
	require.True(t, l.Holds(100, 3))
	files, err := os.ReadDir(l.dir)
	require.NoError(t, err)
	require.Len(t, files, 2)
	require.NoError(t, l.Close())
}

func TestTheTermAndVoteSurviveACrash(t *testing.T) {
	l := create(t, 1<<20)
	require.NoError(t, l.Votes().SetUint64([]byte(keyTerm), 7))
	require.NoError(t, l.Votes().SetUint64([]byte(keyVoteTerm), 6))
	require.NoError(t, l.Votes().Set([]byte(keyVote), []byte("lab1:7460")))
	l = crash(t, l)
	got := l.control.read()
	require.Equal(t, []uint64{7, 6}, []uint64{got.term, got.voteTerm})
	require.Equal(t, "lab1:7460", got.vote)
	require.NoError(t, l.Close())
}

func TestATermThatCannotBeWrittenHoldsUpVotesAndEntries(t *testing.T) {
	l := create(t, 1<<20)
	require.NoError(t, l.control.file.Close())
	require.NoError(t, l.Votes().SetUint64([]byte(keyTerm), 2))
	require.Error(t, l.Votes().Set([]byte(keyVote), []byte("a")))
	require.Error(t, l.StoreLog(entry(1, 2)))
	require.ErrorIs(t, l.Close(), os.ErrClosed)
}

func TestALastSegmentThatIsCutShortAfterACrashIsRefused(t *testing.T) {
	l := create(t, 1<<20)
	require.NoError(t, l.StoreLog(entry(1, 1)))
	require.NoError(t, l.StoreLog(entry(2, 1)))
	l.NoteEnd()
	require.NoError(t, l.DropFrom(2))
	l = crash(t, l)
	requireBounds(t, l, 1, 1)

	require.NoError(t, l.StoreLog(entry(2, 2)))
	l.NoteEnd()
	require.NoError(t, l.tail().file.Truncate(l.tail().offsets[1]))
	require.NoError(t, l.closeFiles())
	_, err := Open(l.dir, l.options)
	require.ErrorIs(t, err, disk.ErrDamaged)
}
