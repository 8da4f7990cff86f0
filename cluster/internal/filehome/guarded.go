package filehome

import (
	"context"
	"time"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

// Guarded is a bucket from which nothing is removed unless [MayRemove] allows it. The marker is read each time, because
// another copy of the cluster may have claimed it since.
type Guarded struct {
	filestore.Bucket
	// Home gives the stored choice.
	Home func() (*protocol.FileHome, error)
}

func (g Guarded) mayRemove(ctx context.Context) error {
	home, err := g.Home()
	if err != nil {
		return err
	}
	return MayRemove(ctx, home, g.Bucket)
}

// Remove implements [filestore.Store].
func (g Guarded) Remove(ctx context.Context, hashes []wire.Hash) error {
	if err := g.mayRemove(ctx); err != nil {
		return err
	}
	return g.Bucket.Remove(ctx, hashes)
}

// AbortUploads implements [filestore.Bucket].
func (g Guarded) AbortUploads(ctx context.Context, idleSince time.Time) error {
	if err := g.mayRemove(ctx); err != nil {
		return err
	}
	return g.Bucket.AbortUploads(ctx, idleSince)
}
