//go:build unix

package provenance_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/jobio/jobiotest"
	"github.com/muster/muster/cluster/internal/provenance"
)

func TestStraysAreNamedAndTheRecordsOfWhatIsGoneAreRemoved(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Job.Files.Outputs = []string{"out/a", "out/b", "out/c"}
	p.Run()
	require.NoError(t, os.Remove(p.Path("out/c")))
	project, err := provenance.Open(p.Disk, nil, p.Dir)
	require.NoError(t, err)
	strays, err := project.Strays("w", slices.Values([]string{p.Path("out/a")}))
	require.NoError(t, err)
	require.Equal(t, []string{"out/b"}, strays)

	records := func() int {
		project.Tidy(t.Context())
		names, err := filepath.Glob(p.Path(".muster/outputs/o-*"))
		require.NoError(t, err)
		return len(names)
	}
	require.Equal(t, 3, records())
	p.Disk.Ahead = 25 * time.Hour
	require.Equal(t, 2, records())
}
