package credentials

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
)

func savedKeys(t *testing.T) (*Keys, []byte) {
	keys, err := NewKeys()
	require.NoError(t, err)
	keys = keys.Rotate(Worker, time.Now())
	dir := t.TempDir()
	require.NoError(t, keys.Save(dir))
	file, err := os.ReadFile(KeysPath(dir))
	require.NoError(t, err)
	return keys, file
}

func TestAnyDamageToTheKeysIsNoticed(t *testing.T) {
	_, file := savedKeys(t)
	_, err := parseKeys(file)
	require.NoError(t, err)
	for i := range file {
		for bit := range 8 {
			damaged := bytes.Clone(file)
			damaged[i] ^= 1 << bit
			_, err := parseKeys(damaged)
			require.Error(t, err, "bit %d of byte %d", bit, i)
		}
		_, err := parseKeys(file[:i])
		require.Error(t, err, "cut at byte %d", i)
	}
}

func TestTheKeysSurviveAReleaseThatKnowsNoChecksum(t *testing.T) {
	keys, file := savedKeys(t)
	record := &protocol.ClusterKeys{}
	require.NoError(t, proto.Unmarshal(file, record))
	require.True(t, proto.Equal(keys.Record(), record))

	record.Rotations.Client = 7
	rewritten, err := proto.Marshal(record)
	require.NoError(t, err)
	read, err := parseKeys(rewritten)
	require.NoError(t, err)
	require.True(t, proto.Equal(record, read.Record()))
}
