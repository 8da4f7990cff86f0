package submission

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/warnings"
)

func TestAPipeIsLookedAtAndNotRead(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _ = reader.Close() }()
	assert.Equal(t, warnings.OpenInput, inputOf(reader))

	_, err = writer.WriteString("a\n")
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	assert.Equal(t, warnings.WaitingInput, inputOf(reader))

	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "a\n", string(text))
	assert.Equal(t, warnings.NoInput, inputOf(reader))
}
