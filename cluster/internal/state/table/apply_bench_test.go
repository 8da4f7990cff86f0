package table

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/messages/wire"
)

// BenchmarkApply writes as workflows of one job do, with a key in each of several ranges, and includes the flushes.
func BenchmarkApply(b *testing.B) {
	for _, workflows := range []int{1, 64} {
		b.Run(fmt.Sprint(workflows, "-in-a-commit"), func(b *testing.B) {
			table, err := Open(b.TempDir(), 0, Options{FlushBytes: 8 << 20, Logger: hclog.NewNullLogger(), Drive: disk.Real{}})
			require.NoError(b, err)
			value := make([]byte, 60)
			var writes []*wire.Write
			var id uint64
			for b.Loop() {
				id++
				for _, letter := range []byte("dwsjfke") {
					writes = append(writes, &wire.Write{Key: binary.BigEndian.AppendUint64([]byte{letter}, id), Value: value})
				}
				if id%uint64(workflows) == 0 {
					table.Apply(id, writes)
					writes = nil
				}
			}
			require.NoError(b, table.Close())
		})
	}
}
