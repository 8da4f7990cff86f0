package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

// unsummed gives a backup of one version without its sum. One with files holds the given one.
func unsummed(f *testing.F, version int, content []byte) []byte {
	var backup bytes.Buffer
	require.NoError(f, writeState(&backup, version, &protocol.BackupHeader{Id: "id", NeededFiles: 1}, func(out io.Writer) error {
		_, err := io.WriteString(out, "the state")
		return err
	}))
	if version == versionWithFiles {
		files := []storedFile{{hash: sha256.Sum256(content), size: int64(len(content))}}
		require.NoError(f, writeFiles(f.Context(), &backup, files, func(context.Context, *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
			return &messages.ReadFilesResponse{Pieces: []*messages.FilePiece{{Size: int64(len(content)), Data: content}}}, nil
		}))
	}
	return backup.Bytes()
}

// FuzzReader reads any backup whose sum is right. It is refused as invalid, or else its parts lie within it, one after another.
func FuzzReader(f *testing.F) {
	for version := firstVersion; version <= versionWithFiles+1; version++ {
		f.Add(unsummed(f, version, []byte("a file")))
	}
	path := filepath.Join(f.TempDir(), "backup")
	f.Fuzz(func(t *testing.T, data []byte) {
		sum := sha256.Sum256(data)
		require.NoError(t, os.WriteFile(path, append(bytes.Clone(data), sum[:]...), 0o600))
		file, err := os.Open(path)
		require.NoError(t, err)
		defer func() { _ = file.Close() }()
		r, err := newReader(file)
		if err == nil {
			require.NoError(t, r.verify())
			require.True(t, r.start <= r.end && max(r.end, r.filesEnd) <= int64(len(data)), "%+v", r)
			err = readEntries(t, r)
		}
		if err != nil {
			require.Equal(t, messages.Refusal_CODE_INVALID, messages.CodeOf(err), "%v", err)
		}
	})
}

func readEntries(t *testing.T, r *reader) error {
	for at := r.end; at < r.filesEnd; {
		file, _, next, err := r.entryAt(at)
		if err != nil {
			return err
		}
		size, err := io.Copy(io.Discard, io.NewSectionReader(file.Content, 0, file.Size+1))
		require.NoError(t, err)
		require.Equal(t, file.Size, size)
		require.True(t, at < next && next <= r.filesEnd)
		at = next
	}
	return nil
}
