package wire

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestTheLimitsOfAValueHoldExactly(t *testing.T) {
	noise := make([]byte, messages.MaxPackedValue)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	_, err := PackValue(ValueBytes, noise[1:], messages.MaxPackedValue)
	assert.NoError(t, err)
	_, err = PackValue(ValueBytes, noise, messages.MaxPackedValue)
	assert.ErrorContains(t, err, "limit of 4 MiB")

	zeros := make([]byte, messages.MaxValue+1)
	packed, err := PackValue(ValueBytes, zeros[1:], messages.MaxPackedValue)
	require.NoError(t, err)
	_, data, err := UnpackValue(packed)
	assert.NoError(t, err)
	assert.Equal(t, messages.MaxValue, len(data))
	_, err = PackValue(ValueBytes, zeros, messages.MaxPackedValue)
	assert.ErrorContains(t, err, "limit of 64 MiB")
}

func TestACompressionBombIsRefused(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	bomb := bytes.Repeat(encoder.EncodeAll(make([]byte, 16<<20), nil), 1<<10)
	_, _, err = UnpackValue(append([]byte{compressedMark}, bomb...))
	assert.ErrorContains(t, err, "limit of 64 MiB")
}

func TestAListHasNoMoreElementsThanAWorkflowHasJobs(t *testing.T) {
	_, err := SplitValue(append([]byte{byte(ValueList)}, make([]byte, messages.MaxJobs+1)...))
	assert.ErrorContains(t, err, "limit of 10000000 elements")
}

func FuzzValue(f *testing.F) {
	for _, seed := range []string{"", `[1,"a",[null]]`, "\x02\x01a\x00", "\x03\uFEFFa\r\n\nb", "\x04\x28\xb5\x2f\xfd", "\x01"} {
		f.Add([]byte(seed))
	}
	packed, err := PackValue(ValueList, bytes.Repeat([]byte("\x011"), compressFrom), messages.MaxPackedValue)
	require.NoError(f, err)
	f.Add(packed)
	f.Fuzz(func(t *testing.T, value []byte) {
		if _, data, err := UnpackValue(value); err == nil {
			require.LessOrEqual(t, len(data), messages.MaxValue+1)
			elements, _ := SplitValue(value)
			require.LessOrEqual(t, len(elements), len(data))
		}
		for line := range Lines(value) {
			require.NotContains(t, string(line), "\n")
		}
		packed, err := PackValue(ValueBytes, value, messages.MaxValue)
		require.NoError(t, err)
		kind, data, err := UnpackValue(packed)
		require.NoError(t, err)
		require.True(t, kind == ValueBytes && bytes.Equal(value, data))
	})
}
