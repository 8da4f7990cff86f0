package rpc

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMessageOfAStreamIsReadWithItsPrefixAndWithoutWaitingForTheNext(t *testing.T) {
	reader, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	body := &joinedPrefixes{ReadCloser: reader}
	for _, c := range []struct{ written, read []string }{
		{written: []string{"\x00\x00\x00\x00\x02", "ab"}, read: []string{"\x00\x00\x00\x00\x02ab"}},
		{written: []string{"\x00\x00\x00\x00\x00"}, read: []string{"\x00\x00\x00\x00\x00"}},
		{written: []string{"\x01\x00\x00\x00\x0c", "abcdefghijkl"}, read: []string{"\x01\x00\x00\x00\x0cabc", "defghijk", "l"}},
		{written: []string{"\x00\x00\x00\x00\x01a\x00\x00\x00\x00\x01b"}, read: []string{"\x00\x00\x00\x00\x01a", "\x00\x00\x00\x00\x01b"}},
	} {
		go func() {
			for _, piece := range c.written {
				_, _ = io.WriteString(writer, piece)
			}
		}()
		for _, expected := range c.read {
			buffer := make([]byte, 8)
			n, err := body.Read(buffer)
			require.NoError(t, err)
			assert.Equal(t, expected, string(buffer[:n]))
		}
	}
	require.NoError(t, writer.Close())
	_, err := body.Read(make([]byte, 8))
	assert.Equal(t, io.EOF, err)
}
