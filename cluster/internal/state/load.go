package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/cluster/internal/state/table"
	"github.com/muster/muster/messages/wire"
)

const (
	// stagingName is the data directory, inside the real one, in which a store is loaded.
	stagingName = "muster-restoring"
	originName  = "origin"
	// loadBatchBytes keeps the entries as small as those that a new server is usually sent.
	loadBatchBytes = 1 << 20
)

// CheckEmpty refuses a data directory in which a node has run.
func CheckEmpty(dir string) error {
	d := newDirectory(dir, os.O_RDONLY)
	if err := d.readFormat(); errors.Is(err, ErrNoState) {
		return nil
	}
	return fmt.Errorf("%s already holds a node's state; use an empty directory, or stop the node and move %s away", dir, d.path)
}

// Origin gives what [Load] noted in a data directory, or "" if it was not made that way.
func Origin(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, folderName, originName))
	return string(text)
}

// Load makes the store of a lone server from what Snapshot wrote, and then commits the batch that amend returns
// for it. dir must have no store yet. The new one appears there atomically, complete with its origin file.
func Load(ctx context.Context, dir string, snapshot io.Reader, origin string, amend func(actors.View) (*wire.Batch, error)) error {
	staging := filepath.Join(dir, stagingName)
	if err := disk.MakeDir(staging); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(staging, lockName), flock.SetPermissions(disk.FileMode))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("%s is %w by another restore", dir, ErrLocked)
	}
	defer func() {
		_ = lock.Unlock()
		_ = os.RemoveAll(staging)
	}()
	draft, final := filepath.Join(staging, folderName), filepath.Join(dir, folderName)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	s, err := Open(Config{Dir: staging})
	if err != nil {
		return err
	}
	if err := errors.Join(s.load(ctx, snapshot, amend), s.Close()); err != nil {
		return err
	}
	if err := errors.Join(disk.WriteFile(filepath.Join(draft, originName), []byte(origin)), disk.SyncDir(draft), CheckEmpty(dir)); err != nil {
		return err
	}
	// Remove whatever an interrupted first start has left.
	if err := os.RemoveAll(final); err != nil {
		return err
	}
	return disk.Rename(draft, final)
}

func (s *Store) load(ctx context.Context, snapshot io.Reader, amend func(actors.View) (*wire.Batch, error)) error {
	stream, err := table.NewStream(snapshot)
	if err != nil {
		return err
	}
	var term Term
	select {
	case term = <-s.Terms():
	case <-ctx.Done():
		return ctx.Err()
	}
	commit := func(batch *wire.Batch) error {
		batch.Term = term.Number
		return errors.Join(s.await(s.submit(batch)), ctx.Err())
	}
	batch, size := &wire.Batch{}, 0
	for {
		key, value, err := stream.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		batch.Writes = append(batch.Writes, &wire.Write{Key: key, Value: value})
		size += len(key) + len(value)
		if size >= loadBatchBytes {
			if err := commit(batch); err != nil {
				return err
			}
			batch, size = &wire.Batch{}, 0
		}
	}
	if err := commit(batch); err != nil {
		return err
	}
	if err := s.View(func(view actors.View) (err error) {
		batch, err = amend(view)
		return err
	}); err != nil {
		return err
	}
	return commit(batch)
}
