//go:build unix

package jobio_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/jobio/jobiotest"
)

// FuzzRecords replaces any part of the records of a job that has succeeded. If its input or its output has changed too, no such
// damage lets it be reused.
func FuzzRecords(f *testing.F) {
	f.Add(uint8(0), uint8(0), []byte{}, true)
	f.Add(uint8(60), uint8(255), []byte{}, false)
	f.Add(uint8(70), uint8(2), []byte{0x12, 0}, false)
	f.Fuzz(func(t *testing.T, at, length uint8, with []byte, changeInput bool) {
		p := jobiotest.NewProject(t)
		p.Run()
		require.NoError(t, filepath.WalkDir(p.Path(".muster"), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			record, err := os.ReadFile(path)
			require.NoError(t, err)
			from := min(int(at), len(record))
			return os.WriteFile(path, slices.Replace(record, from, min(from+int(length), len(record)), with...), 0o600)
		}))
		if changeInput {
			p.Write("in", "another")
		} else {
			p.Write("out/a", "edited")
		}
		if job, err := p.Examine(); err == nil {
			require.NotEmpty(t, job.Why())
		}
	})
}
