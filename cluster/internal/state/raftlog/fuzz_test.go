package raftlog

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk"
)

// FuzzDamage writes a few bytes anywhere over a log's records. It is then refused as damaged, or has lost only what may have been
// torn. No entry is ever read with other content than it had.
func FuzzDamage(f *testing.F) {
	f.Add(uint16(0), []byte{1})
	f.Add(uint16(200), []byte{0xff, 0xff, 0xff, 0x7f})
	f.Add(uint16(288), []byte("after the end"))
	f.Fuzz(func(t *testing.T, offset uint16, damage []byte) {
		const entries = 3
		l := create(t, 4<<10)
		for index := range uint64(entries) {
			require.NoError(t, l.StoreLog(entry(index+1, 1)))
		}
		_, err := l.tail().file.WriteAt(damage[:min(len(damage), headerSize)], int64(offset%512))
		require.NoError(t, err)
		require.NoError(t, l.closeFiles())
		if l, err = Open(l.dir, l.options); err != nil {
			require.ErrorIs(t, err, disk.ErrDamaged)
			return
		}
		defer func() { require.NoError(t, l.Close()) }()
		_, last := l.Bounds()
		require.LessOrEqual(t, last, uint64(entries))
		// Only damage to the header of the last append hides that the one before it had been synced.
		require.GreaterOrEqual(t, last, uint64(entries-2))
		for index := uint64(1); index <= last; index++ {
			var got raft.Log
			require.NoError(t, l.GetLog(index, &got))
			require.Equal(t, entry(index, 1), &got)
		}
	})
}
