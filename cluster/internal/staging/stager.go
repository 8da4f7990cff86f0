// Package staging gives a worker's staged jobs their folders: it fetches their inputs, and sends their outputs.
package staging

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filecache"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages/wire"
)

// Config says how a worker stages jobs.
type Config struct {
	Cache filecache.Config
	// Instance is the worker's.
	Instance uint64
	// Cluster makes a call of the service Staging. It never gives up for want of a leader.
	Cluster func(ctx context.Context, from *wire.Assignment, request proto.Message, receive func(proto.Message) error) error
}

// Stager is safe for concurrent use.
type Stager struct {
	config Config
	keeper *jobio.Keeper
	// The network's two directions have a pace each.
	down, up transfer.Pace
	sweeping sync.WaitGroup

	opening sync.Mutex
	// cache is nil until it is needed, so that a worker without staged jobs leaves nothing on its disk.
	cache atomic.Pointer[filecache.Cache]
}

// New begins to remove the scratch folders that a crash has left. If the cache's directory is given, it fails unless that
// can be used.
func New(config Config, keeper *jobio.Keeper) (*Stager, error) {
	s := &Stager{config: config, keeper: keeper}
	if config.Cache.Dir != "" || filecache.WasUsed(config.Cache) {
		// It is opened now so that the worker's hello can say what it holds.
		if _, err := s.openCache(); err != nil && config.Cache.Dir != "" {
			return nil, err
		}
	}
	s.sweeping.Go(func() { filecache.Sweep(config.Cache) })
	return s, nil
}

func (s *Stager) openCache() (*filecache.Cache, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if cache := s.cache.Load(); cache != nil {
		return cache, nil
	}
	// The sweep may have locked the very folder that holds this worker's earlier files.
	s.sweeping.Wait()
	cache, err := filecache.Open(s.config.Cache)
	s.cache.Store(cache)
	return cache, err
}

// CachedFiles is [filecache.Cache.LargeFiles].
func (s *Stager) CachedFiles() [][]byte {
	if cache := s.cache.Load(); cache != nil {
		return cache.LargeFiles()
	}
	return nil
}

// Close may be called once all jobs have been closed.
func (s *Stager) Close() {
	s.sweeping.Wait()
	if cache := s.cache.Swap(nil); cache != nil {
		cache.Close()
	}
}
