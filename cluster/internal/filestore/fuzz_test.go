package filestore_test

import (
	"crypto/sha256"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
)

// FuzzTransfer sends a file in any pieces, some of them wrong, and reads it from anywhere. Nothing but its content is ever read,
// and whatever came before, sending it as the server asks stores it.
func FuzzTransfer(f *testing.F) {
	f.Add([]byte{0, 4, 0, 4, 6, 0}, int64(3), int32(2))
	f.Add([]byte{0, 4, 1, 4, 6, 0, 9, 9, 2}, int64(-1), int32(-1))
	content := []byte("0123456789")
	hash := sha256.Sum256(content)
	f.Fuzz(func(t *testing.T, script []byte, offset int64, most int32) {
		withServer(t, filestore.Config{}, func(s *server) {
			for rest := script[:min(len(script), 24)]; len(rest) >= 3; rest = rest[3:] {
				from := int(rest[0]) % len(content)
				piece := pieceOf(content, from, min(from+int(rest[1]), len(content)))
				switch rest[2] % 5 {
				case 1:
					piece.Data = make([]byte, len(piece.Data))
				case 2:
					piece.Size += int64(int8(rest[1]))
				case 3:
					piece.Offset = offset
				case 4:
					s.restart()
				}
				_, _ = s.try(piece)
			}
			response, err := s.Read(t.Context(), &messages.ReadFilesRequest{Files: []*messages.FilePosition{{Hash: hash[:], Offset: offset}}, MaxBytes: most})
			if err == nil {
				for _, piece := range response.Pieces {
					require.Equal(t, string(content[min(piece.Offset, int64(len(content))):][:len(piece.Data)]), string(piece.Data))
				}
			}
			next := 0
			for tries := 0; next != stored && tries < 4; tries++ {
				next = s.send(pieceOf(content, max(next, 0), len(content)))
			}
			require.Equal(t, stored, next)
		})
	})
}

func TestTheLargestFileCanBeAnnounced(t *testing.T) {
	_, err := filestore.HashesToSend(&messages.SendFilesRequest{Pieces: []*messages.FilePiece{{Hash: make([]byte, sha256.Size), Size: messages.MaxFileSize}}})
	require.NoError(t, err)
}
