package table_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/table"
	"github.com/muster/muster/messages/wire"
)

// encode writes a stream as the package's comment describes it. Snapshots and backups hold this format.
func encode(index, term uint64, content pairs) []byte {
	out := []byte("muster state 1\n")
	out = binary.AppendUvarint(out, index)
	out = binary.AppendUvarint(out, term)
	for _, key := range slices.Sorted(maps.Keys(content)) {
		out = binary.AppendUvarint(out, uint64(len(key)))
		out = binary.AppendUvarint(out, uint64(len(content[key])))
		out = append(out, key+content[key]...)
	}
	out = append(out, 0, 0)
	return binary.LittleEndian.AppendUint32(out, crc32.Checksum(out, crc32.MakeTable(crc32.Castagnoli)))
}

func checksumOf(encoded []byte) error {
	sum := table.NewChecksum()
	_, _ = sum.Write(encoded)
	return sum.Check()
}

func TestAStreamKeepsItsFormat(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		content := pairs(rapid.MapOf(anyKey, anyValue).Draw(t, "content"))
		content["\xff\xff"] = "no key is too high"
		at := table.Position{Index: rapid.Uint64().Draw(t, "index"), Term: rapid.Uint64().Draw(t, "term")}
		writes := []*wire.Write{{Key: []byte("deleted"), Delete: true}}
		for key, value := range content {
			writes = append(writes, put(key, value))
		}
		opened := open(t, dir, 0, readOnly())
		defer func() { require.NoError(t, opened.Close()) }()
		opened.Apply(1, writes)
		view, err := opened.View()
		require.NoError(t, err)
		defer view.Close()

		var out bytes.Buffer
		require.NoError(t, view.WriteStream(&out, at))
		require.Equal(t, encode(at.Index, at.Term, content), out.Bytes())
		require.NoError(t, checksumOf(out.Bytes()))
		stream, err := table.NewStream(&out)
		require.NoError(t, err)
		require.Equal(t, at, stream.Position)
	})
}

func TestAStreamThatIsCutChangedOrExtendedRestoresNothing(t *testing.T) {
	whole := encode(9, 2, pairs{"b": "2", "c": ""})
	damaged := [][]byte{append(slices.Clone(whole), 0)}
	for i := range whole {
		changed := slices.Clone(whole)
		changed[i] ^= 1
		damaged = append(damaged, changed, whole[:i])
	}
	dir := stored(t, 7, pairs{"a": "1"})
	opened := openForTest(t, dir, 0, options(disk.Real{}))
	for _, encoded := range damaged {
		require.Error(t, checksumOf(encoded), "%q", encoded)
		require.Error(t, restore(opened, encoded), "%q", encoded)
		require.Equal(t, pairs{"a": "1"}, contents(t, opened))
		require.Equal(t, []string{"state-7.db"}, fileNames(t, dir))
	}
}
