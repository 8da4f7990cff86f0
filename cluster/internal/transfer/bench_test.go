package transfer_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/transfer"
)

// BenchmarkSmallFiles stores new files on the real disk, with its syncs, and with no network.
func BenchmarkSmallFiles(b *testing.B) {
	open := func(file transfer.File, offset int64) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(file.Name[offset:])), nil
	}
	for _, count := range []int{1, 10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			dir := b.TempDir()
			depot := filestore.NewDepot(dir, filestore.NewDisk(dir, filestore.Config{}), filestore.Config{})
			defer depot.Close()
			for round := 0; b.Loop(); round++ {
				files := make([]transfer.File, count)
				for i := range files {
					text := fmt.Sprint("file ", i, " of round ", round)
					files[i] = transfer.File{Hash: sha256.Sum256([]byte(text)), Size: int64(len(text)), Name: text}
				}
				require.NoError(b, transfer.Push(b.Context(), depot.Send, files, open, transfer.Options{LikelyNew: true}))
			}
		})
	}
}
