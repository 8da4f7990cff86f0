package filestore

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/muster/muster/messages/wire"
)

// ErrNotKeeper marks a removal that was not made, because another copy of the cluster may need the files.
var ErrNotKeeper = errors.New("this cluster may remove nothing from its bucket")

// Bucket is a [Store] that lies outside the cluster, and that all its servers share. Its errors are refusals, with the code
// for unavailable if the cause may pass.
type Bucket interface {
	Store
	// OpenRange is Open for a reader that wants no more than length bytes.
	OpenRange(ctx context.Context, hash wire.Hash, offset, length int64) (content io.ReadCloser, size int64, err error)
	// Location names the bucket and the prefix, and holds no secret.
	Location() string
	// Marker gives the zero value if there is none.
	Marker(ctx context.Context) (Marker, error)
	// CreateMarker writes the marker unless there is one, and gives the one that is then there.
	CreateMarker(ctx context.Context, marker Marker) (Marker, error)
	ReplaceMarker(ctx context.Context, marker Marker) error
	// AbortUploads throws away the parts of the puts that have made no progress since a time, as a server that was killed
	// leaves them.
	AbortUploads(ctx context.Context, idleSince time.Time) error
	// CloseIdle closes the connections that are not in use.
	CloseIdle()
}

// Marker says whose a bucket's prefix is.
type Marker struct {
	// Cluster is the same for a cluster and all that were restored from its backups.
	Cluster string `json:"cluster"`
	// Copy is the one of those that may remove files.
	Copy string `json:"copy"`
}

// Handle carries a [Bucket] through the exported API, and shows nothing of it there.
type Handle struct{ bucket Bucket }

// HandleOf is undone by [BucketOf].
func HandleOf(bucket Bucket) Handle { return Handle{bucket} }

// BucketOf gives nil for the zero Handle.
func BucketOf(handle Handle) Bucket { return handle.bucket }
