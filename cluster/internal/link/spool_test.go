package link

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages/wire"
)

func testSpool(t testing.TB, dir string) *Spool {
	spool, err := NewSpool(dir, hclog.NewNullLogger())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, spool.Close()) })
	return spool
}

// deliver acknowledges all that the spool holds, and checks that it comes without a gap from an offset on.
func deliver(t *testing.T, spool *Spool, offset int64) string {
	var text strings.Builder
	spool.setConnected(true)
	for stored := 0; ; {
		chunks, err := spool.advance(stored)
		require.NoError(t, err)
		stored = len(chunks)
		if stored == 0 {
			return text.String()
		}
		for _, chunk := range chunks {
			require.Equal(t, offset+int64(text.Len()), chunk.Offset)
			text.Write(chunk.Data)
		}
	}
}

func block(letter string) string { return strings.Repeat(letter, maxChunk) }

func TestACutOffWorkerFillsMemoryThenDiskThenDropsWithAMarker(t *testing.T) {
	spool := testSpool(t, t.TempDir())
	spool.maxMemory, spool.maxOnDisk = maxChunk, 2*maxChunk
	output := spool.Open(&wire.Assignment{Attempt: 1})
	for _, letter := range []string{"a", "b", "c", "d", "e"} {
		require.NoError(t, output.Write(false, []byte(block(letter))))
	}
	size := output.Close()
	require.True(t, spool.pendingChunks.has(1))

	text := deliver(t, spool, 0)
	marker, kept := strings.CutPrefix(text, block("a")+block("b")+block("c"))
	require.True(t, kept)
	assert.Contains(t, marker, "131072 bytes of output were dropped")
	assert.EqualValues(t, len(text), size)
	assert.False(t, spool.pendingChunks.has(1))
}

func TestTheMarkerStandsWhereTheOutputWasDropped(t *testing.T) {
	spool := testSpool(t, "")
	spool.maxMemory = maxChunk
	output := spool.Open(&wire.Assignment{Attempt: 1})
	require.NoError(t, output.Write(false, []byte(block("a")+"lost")))
	require.Equal(t, block("a"), deliver(t, spool, 0))
	require.NoError(t, output.Write(false, []byte("later")))
	assert.Regexp(t, `^\n\[muster: 4 bytes .*\]\nlater$`, deliver(t, spool, maxChunk))
}

func TestWhatWasNotAcknowledgedIsSentAgain(t *testing.T) {
	spool := testSpool(t, "")
	output := spool.Open(&wire.Assignment{Attempt: 1})
	require.NoError(t, output.Write(false, []byte("one")))
	require.NoError(t, output.Write(true, []byte("two")))
	sent, err := spool.advance(0)
	require.NoError(t, err)
	_, err = spool.advance(1)
	require.NoError(t, err)
	_, err = spool.advance(2)
	require.Error(t, err)

	spool.setConnected(false)
	require.NoError(t, output.Write(true, []byte("three")))
	assert.Equal(t, "twothree", deliver(t, spool, 3))
	assert.Equal(t, "two", string(sent[1].Data), "a chunk changed after it was sent")
}
