package state

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages/wire"
)

func BenchmarkPrivateNodeLifetime(b *testing.B) {
	for b.Loop() {
		l := lead(b, Config{Dir: b.TempDir()})
		l.fill(b, 5)
		require.NoError(b, l.Close())
	}
}

func (l leader) commitRecords(b *testing.B, first, count int) {
	writes := make([]*wire.Write, count)
	for i := range writes {
		key := binary.BigEndian.AppendUint64([]byte("job/0000"), uint64(first+i))
		writes[i] = &wire.Write{Key: key, Value: make([]byte, 100)}
	}
	require.NoError(b, l.commit(writes...))
}

func BenchmarkCommit(b *testing.B) {
	for _, size := range []int{1, 2000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			l := lead(b, Config{Dir: b.TempDir()})
			records := 0
			for ; b.Loop(); records += size {
				l.commitRecords(b, records, size)
			}
			b.ReportMetric(float64(records)/b.Elapsed().Seconds(), "records/s")
		})
	}
}

func BenchmarkRestartWithAMillionRecords(b *testing.B) {
	cfg := Config{Dir: b.TempDir()}
	l := lead(b, cfg)
	for first := 0; first < 1_000_000; first += 2000 {
		l.commitRecords(b, first, 2000)
	}
	require.NoError(b, l.Close())
	for b.Loop() {
		require.NoError(b, lead(b, cfg).Close())
	}
}
