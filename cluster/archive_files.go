package cluster

import (
	"context"
	"sync"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filehome"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages"
)

// archivedFiles is the file store of an [Archive], which is opened when it is first read.
type archivedFiles struct {
	mu     sync.Mutex
	open   func(location string) (FileStore, error)
	bucket filestore.Bucket
	depot  *filestore.Depot
}

// UseFiles lets the archive read staged files that its node kept in a bucket. open is called with the location, as
// s3://BUCKET/PREFIX, only if such a file is asked for.
func (a *Archive) UseFiles(open func(location string) (FileStore, error)) {
	a.files.mu.Lock()
	defer a.files.mu.Unlock()
	a.files.open = open
}

func (a *Archive) readFiles(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	depot, err := a.depot(ctx)
	if err != nil {
		return nil, err
	}
	return depot.Read(ctx, request)
}

func (a *Archive) depot(ctx context.Context) (*filestore.Depot, error) {
	f := a.files
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.depot != nil {
		return f.depot, nil
	}
	var home *protocol.FileHome
	err := a.state.View(func(view actors.View) (err error) {
		home, err = filehome.Stored(view)
		return err
	})
	if err != nil {
		return nil, err
	}
	var store filestore.Store = filestore.ReadOnly{Store: filestore.NewDisk(a.dir, filestore.Config{})}
	if filehome.IsFirm(home) && home.GetLocation() != "" {
		if err := f.openBucket(ctx, home); err != nil {
			return nil, messages.Refuse(messages.Refusal_CODE_CONFLICT, "the staged files of %s are in %s: %v", a.dir, home.GetLocation(), err)
		}
		// With no choice to go by, nothing is ever removed.
		store = filehome.Guarded{Bucket: f.bucket, Home: func() (*protocol.FileHome, error) { return nil, nil }}
	}
	f.depot = filestore.NewDepot(a.dir, store, filestore.Config{})
	return f.depot, nil
}

func (f *archivedFiles) openBucket(ctx context.Context, home *protocol.FileHome) error {
	if f.open == nil {
		return messages.Refuse(messages.Refusal_CODE_CONFLICT, "call UseFiles to read them")
	}
	store, err := f.open(home.GetLocation())
	if err != nil {
		return err
	}
	f.bucket = filestore.BucketOf(store)
	return filehome.Check(ctx, home, f.bucket)
}

func (f *archivedFiles) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.depot != nil {
		f.depot.Close()
	}
	if f.bucket != nil {
		f.bucket.CloseIdle()
	}
}
