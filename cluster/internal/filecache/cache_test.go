package filecache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// store serves files to the real Pull, and counts the bytes.
type store struct {
	contents map[wire.Hash][]byte
	served   atomic.Int64
	// gate, if set, holds up every read beyond the first half of a file until it closes.
	gate chan struct{}
}

func newStore() *store { return &store{contents: map[wire.Hash][]byte{}} }

func (s *store) add(fill byte, size int) Key {
	content := bytes.Repeat([]byte{fill}, size)
	key := Key{sha256.Sum256(content), int64(size)}
	s.contents[key.Hash] = content
	return key
}

func (s *store) read(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	at := request.Files[0]
	content := s.contents[wire.Hash(at.Hash)]
	end := min(int64(len(content)), at.Offset+int64(request.MaxBytes))
	if half := int64(len(content) / 2); s.gate != nil && at.Offset < half {
		end = min(end, half)
	} else if s.gate != nil {
		if err := await(ctx, s.gate); err != nil {
			return nil, err
		}
	}
	s.served.Add(end - at.Offset)
	piece := &messages.FilePiece{Hash: at.Hash, Size: int64(len(content)), Offset: at.Offset, Data: content[at.Offset:end]}
	return &messages.ReadFilesResponse{Pieces: []*messages.FilePiece{piece}}, nil
}

func (s *store) pull(ctx context.Context, files []transfer.File, create func(transfer.File) (transfer.Target, error)) error {
	return transfer.Pull(ctx, s.read, files, create, transfer.Options{})
}

func open(t *testing.T, config Config) *Cache {
	t.Helper()
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	c, err := Open(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// holdFor names the copies a, b and so on.
func holdFor(t *testing.T, c *Cache, keys ...Key) *Hold {
	t.Helper()
	var copies []*Copy
	for i, key := range keys {
		copies = append(copies, &Copy{Key: key, Name: string(rune('a' + i))})
	}
	folder := c.ScratchPath()
	require.NoError(t, c.MakeScratch(folder))
	return c.Hold(folder, copies)
}

func (s *store) fill(t *testing.T, h *Hold) *Hold {
	t.Helper()
	assert.NoError(t, h.Fill(t.Context(), s.pull, true))
	for _, file := range h.copies {
		content, err := os.ReadFile(h.pathOf(file))
		assert.NoError(t, err)
		assert.True(t, bytes.Equal(s.contents[file.Hash], content), "the content of %s", file.Name)
	}
	return h
}

func (c *Cache) has(key Key) bool {
	_, err := os.Stat(c.pathOf(key))
	return err == nil
}

func TestAFileIsFetchedOnceEvenIfTheJobThatBeganIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newStore(), open(t, Config{})
		key := s.add(1, 2000)
		s.gate = make(chan struct{})
		ctx, cancel := context.WithCancel(t.Context())
		first := holdFor(t, c, key)
		var jobs sync.WaitGroup
		jobs.Go(func() { assert.ErrorIs(t, first.Fill(ctx, s.pull, true), context.Canceled) })
		synctest.Wait()
		var last *Hold
		for range 20 {
			h := holdFor(t, c, key, key)
			jobs.Go(func() { s.fill(t, h) })
			last = h
		}
		synctest.Wait()
		require.EqualValues(t, 1000, last.Progress().Done)
		require.EqualValues(t, 2000, last.Progress().Total)
		cancel()
		synctest.Wait()
		close(s.gate)
		jobs.Wait()
		require.EqualValues(t, 2000, s.served.Load())
	})
}

func TestOnlySoManyJobsDownloadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newStore(), open(t, Config{MaxFetches: 2})
		s.gate = make(chan struct{})
		var jobs sync.WaitGroup
		for _, key := range []Key{s.add(1, 100), s.add(2, 100), s.add(3, 100)} {
			h := holdFor(t, c, key)
			jobs.Go(func() { s.fill(t, h) })
		}
		synctest.Wait()
		require.EqualValues(t, 2*50, s.served.Load())
		close(s.gate)
		jobs.Wait()
	})
}

func TestADamagedFileIsNeverGivenToAJob(t *testing.T) {
	harms := map[string]func(path string, size int64) error{
		"overwritten": func(path string, size int64) error { return os.WriteFile(path, make([]byte, size), 0o600) },
		"cut short":   func(path string, size int64) error { return os.Truncate(path, size/2) },
		"cut and wrong": func(path string, size int64) error {
			return os.WriteFile(path, make([]byte, size/2), 0o600)
		},
		"all deleted": func(path string, _ int64) error { return os.RemoveAll(filepath.Dir(filepath.Dir(path))) },
	}
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			s, config := newStore(), Config{Dir: t.TempDir()}
			keys := []Key{s.add(1, 100), s.add(2, 2*largestRehashed)}
			c := open(t, config)
			s.fill(t, holdFor(t, c, keys...))
			for _, restart := range []bool{true, false} {
				for _, key := range keys {
					require.NoError(t, harm(c.pathOf(key), key.Size))
				}
				if restart {
					c.Close()
					c = open(t, config)
				} else {
					// The harm may have come within the clock's tick, which it cannot outside a test.
					c.entries[keys[1]].checked = c.entries[keys[0]].checked
				}
				s.fill(t, holdFor(t, c, keys...))
			}
		})
	}
}

func TestACacheOutlastsItsWorkerAndSharesItsDirectory(t *testing.T) {
	s, config := newStore(), Config{Dir: t.TempDir()}
	foreign := filepath.Join(config.Dir, workerPrefix+"1", scratchName, "thesis")
	require.NoError(t, os.MkdirAll(foreign, 0o777))
	key := s.add(1, 100)
	crashed, other := open(t, config), open(t, config)
	left := s.fill(t, holdFor(t, crashed, key)).folder
	running := holdFor(t, other).folder
	require.NoError(t, os.Chmod(left, 0o500))
	crashed.home.unlock()

	Sweep(config)
	require.NoDirExists(t, left)
	require.DirExists(t, running)
	require.DirExists(t, foreign)
	s.fill(t, holdFor(t, open(t, config), key))
	require.EqualValues(t, 100, s.served.Load())
}

func TestAFullCacheEvictsWaitsOrRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newStore(), open(t, Config{Size: 2 * block})
		a, b, d, large := s.add(1, 10), s.add(2, 10), s.add(3, 10), s.add(4, 2*block)
		for _, key := range []Key{a, b, a, d} {
			s.fill(t, holdFor(t, c, key))
		}
		require.Equal(t, []bool{true, false, true}, []bool{c.has(a), c.has(b), c.has(d)})
		require.ErrorContains(t, holdFor(t, c, a, large).Fill(t.Context(), s.pull, true), "raise that worker's --cache-size")

		s.gate = make(chan struct{})
		first, second := holdFor(t, c, b), holdFor(t, c, large)
		var jobs sync.WaitGroup
		jobs.Go(func() { s.fill(t, first) })
		synctest.Wait()
		jobs.Go(func() { s.fill(t, second) })
		synctest.Wait()
		require.Contains(t, second.Progress().Note, "waiting for room")
		close(s.gate)
		jobs.Wait()
		require.EqualValues(t, 2*block, c.used)
	})
}

func TestAFullDiskMakesAJobWaitOnlyForRoomThatWillComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := newStore(), open(t, Config{})
		var free atomic.Int64
		c.spaceOf = func(string) (disk.Space, bool) { return disk.Space{Free: free.Load(), Total: 100 * block}, true }
		key := s.add(1, block)
		free.Store(11 * block)
		require.ErrorContains(t, holdFor(t, c, key).Fill(t.Context(), s.pull, true), "the worker's disk is 4KiB short")
		free.Store(12 * block)
		running := s.fill(t, holdFor(t, c, key))
		free.Store(10 * block)
		require.ErrorContains(t, holdFor(t, c, key).Fill(t.Context(), s.pull, false), "short")

		waiting := holdFor(t, c, key)
		var jobs sync.WaitGroup
		jobs.Go(func() { s.fill(t, waiting) })
		synctest.Wait()
		require.Contains(t, waiting.Progress().Note, "waiting for room")
		free.Store(11 * block)
		running.Release()
		jobs.Wait()
	})
}

func TestOnlyAnUntouchedCopyIsHandedOn(t *testing.T) {
	s, c := newStore(), open(t, Config{Size: 4 * smallestSpare})
	key := s.add(1, smallestSpare)
	first := s.fill(t, holdFor(t, c, key))
	before, err := os.Stat(first.pathOf(first.copies[0]))
	require.NoError(t, err)
	first.TakeBack()

	second := s.fill(t, holdFor(t, c, key))
	path := second.pathOf(second.copies[0])
	after, err := os.Stat(path)
	require.NoError(t, err)
	require.True(t, os.SameFile(before, after))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString("spoilt")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	second.TakeBack()
	s.fill(t, holdFor(t, c, key))
	require.EqualValues(t, smallestSpare, s.served.Load())
}

func TestOutputsAreNotFetchedBack(t *testing.T) {
	s, c := newStore(), open(t, Config{})
	key := s.add(1, messages.LargeFile)
	maker := holdFor(t, c)
	require.NoError(t, os.WriteFile(filepath.Join(maker.folder, "out"), s.contents[key.Hash], 0o600))
	maker.Adopt([]*Copy{{Key: key, Name: "out"}})
	s.fill(t, holdFor(t, c, key))
	require.Zero(t, s.served.Load())
	require.Equal(t, [][]byte{key.Hash[:]}, c.LargeFiles())
}

func TestACacheWithoutASizeGrowsForALargeInput(t *testing.T) {
	s, c := newStore(), open(t, Config{})
	c.size = block
	large, small := s.add(1, 4*block), s.add(2, 10)
	for _, key := range []Key{large, small, large} {
		s.fill(t, holdFor(t, c, key))
	}
	require.Equal(t, large.Size+small.Size, s.served.Load())
}

func TestASpareCopyDisplacesOnlyStaleFiles(t *testing.T) {
	s, c := newStore(), open(t, Config{Size: 2 * smallestSpare})
	other := s.add(1, 10)
	s.fill(t, holdFor(t, c, other))
	h := s.fill(t, holdFor(t, c, s.add(2, smallestSpare)))
	h.TakeBack()
	require.Empty(t, c.spares)
	c.entries[other].idleSince = time.Now().Add(-staleAfter)
	h.TakeBack()
	require.Len(t, c.spares, 1)
	require.False(t, c.has(other))
}
