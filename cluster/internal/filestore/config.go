package filestore

import (
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/messages/wire"
)

// Config is for a [Disk] and a [Depot]. Its zero value will do.
type Config struct {
	// Limit is the most bytes in a Disk. Zero means half of its file system.
	Limit  int64
	Drive  disk.Drive
	Logger hclog.Logger
	// Dropped is told of each damaged copy that a Depot has removed.
	Dropped func(wire.Hash)
	// Space replaces the measuring of the file system, for tests.
	Space func() (space disk.Space, known bool)
}

func (c Config) withDefaults(dataDir string) Config {
	if c.Drive == nil {
		c.Drive = disk.Real{}
	}
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}
	if c.Dropped == nil {
		c.Dropped = func(wire.Hash) {}
	}
	if c.Space == nil {
		c.Space = func() (disk.Space, bool) { return disk.UnreservedSpaceOf(dataDir) }
	}
	return c
}

// folder gives one of the folders of this package. Each is made when it is first written to.
func folder(dataDir, name string) string { return filepath.Join(dataDir, "files", name) }
