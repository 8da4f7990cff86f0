package wire_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAStagedFileComesBackFromItsRow(t *testing.T) {
	for _, file := range []*messages.StagedFile{
		{Path: "bin/run\xff", Hash: bytes.Repeat([]byte{7}, 32), Size: 12, Executable: true},
		{Path: "empty/"},
	} {
		parsed, err := wire.ParseStagedRow(wire.AppendStagedRow(nil, file))
		require.NoError(t, err)
		require.True(t, proto.Equal(file, parsed), "%v", parsed)
	}
	_, err := wire.ParseStagedRow([]string{"a", "00", "1", ""})
	require.ErrorContains(t, err, "SHA-256")
}

func TestAStagedPathStaysInItsFolder(t *testing.T) {
	for _, path := range []string{"", ".", "./", "/", "/etc/x", "../x", "a/../b", "a//b", "a//", "a\x00"} {
		require.False(t, wire.IsStagedPath(path), "%q", path)
	}
}
