// Package platform lets a test say what a node, a worker or a client runs on. The choice travels in the context that
// opens it, so that the code under test is the code that users call, and their configuration has no field for it.
package platform

import (
	"context"
	"time"

	"github.com/muster/muster/cluster/internal/network"
	"github.com/muster/muster/cluster/internal/state/disk"
)

// Platform is one machine's network and disk.
type Platform struct {
	Network network.Network
	Drive   disk.Drive
	// SnapshotBytes, unless it is zero, replaces the growth of the raft log that leads to a snapshot.
	SnapshotBytes int64
	// FileLease, unless it is zero, replaces the time for which a staged file stays after it was asked about. Spare files
	// are then looked for four times in each lease.
	FileLease time.Duration
	// Unloaded says that a worker is not to measure the load of the real machine.
	Unloaded bool
	// Lacks names features, and methods of the API, that a server is to do without, as one of an older release does.
	Lacks []string
}

type key struct{}

// With gives a context in which things are opened on p.
func With(ctx context.Context, p Platform) context.Context { return context.WithValue(ctx, key{}, p) }

// Of gives the real machine, unless the context names another.
func Of(ctx context.Context) Platform {
	if p, ok := ctx.Value(key{}).(Platform); ok {
		return p
	}
	return Platform{Network: network.TCP{}, Drive: disk.Real{}}
}
