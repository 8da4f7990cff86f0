package state

import (
	"cmp"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/replication"
	"github.com/muster/muster/cluster/internal/state/table"
	"github.com/muster/muster/messages/feature"
)

// MaxBatch is the most bytes in an encoded batch.
const MaxBatch = table.MaxValue

// Errors to test for with [errors.Is]. The errors that wrap them name the directory or the file.
var (
	// ErrLocked means that another store has the directory open.
	ErrLocked = errors.New("in use")
	// ErrNoState means that no node has ever run in the directory.
	ErrNoState = errors.New("no Muster state")
	// ErrNewerFormat means that a later version of Muster wrote the directory.
	ErrNewerFormat = errors.New("written by a newer Muster")
	// ErrClustered refuses to open, as a private node, a directory that has other servers.
	ErrClustered = errors.New("belongs to a cluster of several servers")
	// ErrDamaged means that a file is lost or damaged, and cannot be rebuilt from the others.
	ErrDamaged = disk.ErrDamaged
	// ErrNotLeader means that this server does not lead, or not in the batch's term.
	ErrNotLeader = errors.New("this server is not the leader")
	// ErrClosed is the answer of a store that has been closed.
	ErrClosed = table.ErrClosed
)

// Config says how to open a [Store]. Only Dir is needed.
type Config struct {
	// Dir is the data directory. It is created if need be, and may hold other files.
	Dir    string
	Logger hclog.Logger
	// Transport reaches the other servers, and its LocalAddr is this server's address. Closing the
	// store closes it. Nil makes a private single voter that opens no port.
	Transport replication.Carrier
	// Bootstrap starts a new cluster if the directory holds none. Without it, a new server waits for
	// a leader's [Store.AddServer]. A private store always bootstraps.
	Bootstrap bool
	// ElectionTimeout is how long a leader may be silent, 500 ms by default. A new one is elected
	// within one to three times that. A lone voter never waits for it, and servers that are far
	// apart wait longer: see [Store.Patience].
	ElectionTimeout time.Duration
	// SnapshotBytes is the least growth of the log between snapshots, 32 MiB by default. Log segments
	// and flushes are a quarter of it.
	SnapshotBytes int64
	// Drive is the real disk by default.
	Drive disk.Drive
	// Features are those that this server understands. Nil means all of this release.
	Features []string
	// OnFeatures is called before the store opens with, or takes in, state that uses a feature. It must not block.
	OnFeatures func()
}

func (c Config) withDefaults() Config {
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}
	if c.Drive == nil {
		c.Drive = disk.Real{}
	}
	if c.Features == nil {
		c.Features = feature.OfServer()
	}
	if c.OnFeatures == nil {
		c.OnFeatures = func() {}
	}
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, 500*time.Millisecond)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, 32<<20)
	return c
}

func (c Config) raft(id string) *raft.Config {
	r := raft.DefaultConfig()
	r.LocalID = raft.ServerID(id)
	r.Logger = newRaftLogger(c.Logger.Named("raft"))
	// The extra nanosecond lets electNow lower the heartbeat timeout without going below the configured value.
	r.HeartbeatTimeout = c.ElectionTimeout + 1
	r.ElectionTimeout = c.ElectionTimeout + 1
	r.LeaderLeaseTimeout = c.ElectionTimeout
	r.CommitTimeout = min(max(c.ElectionTimeout/10, time.Millisecond), r.CommitTimeout)
	r.BatchApplyCh = true
	// This only sets how many entries raft reads for a request. The transport then makes the batch larger or
	// smaller.
	r.MaxAppendEntries = 8
	r.ShutdownOnRemove = false
	r.NoLegacyTelemetry = true
	// The store restores and takes snapshots itself, and the log decides how much of it trails them.
	r.NoSnapshotRestoreOnStart = true
	r.SnapshotInterval = time.Hour
	r.SnapshotThreshold = 1 << 63
	r.TrailingLogs = 0
	return r
}

// electNow makes a lone voter start an election at once, instead of waiting for a leader that cannot exist. It
// does so by lowering the heartbeat timeout, which makes raft check its timer immediately.
func electNow(r *raft.Raft) error {
	settings := r.ReloadableConfig()
	settings.HeartbeatTimeout--
	return r.ReloadConfig(settings)
}
