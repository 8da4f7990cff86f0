package table

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk"
)

func TestAFileIsCheckedAgainOnceItHasBeenWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table")
	db, err := openFile(path, false)
	require.NoError(t, err)
	require.NoError(t, writeFile(db, 7, func(yield func(change) bool) { yield(change{key: []byte("k"), value: []byte("v")}) }))
	require.NoError(t, db.Close())
	old := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(path, old, old))

	var checks []*check
	for range 2 {
		applied, err := checkForReading(path)
		require.NoError(t, err)
		require.EqualValues(t, 7, applied)
		checks = append(checks, lastCheck.Load())
	}
	require.NotNil(t, checks[0])
	require.Same(t, checks[0], checks[1])

	require.NoError(t, os.WriteFile(path, make([]byte, checks[0].file.Size()), disk.FileMode))
	_, err = checkForReading(path)
	require.ErrorIs(t, err, disk.ErrDamaged)
}
