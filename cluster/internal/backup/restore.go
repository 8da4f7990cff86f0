package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/credentials"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages/wire"
)

const (
	// headStart is the time that [actors.Restore] requires to pass before a leader runs on the restored state.
	headStart = time.Second
	// clockTolerance is how far behind a backup's time the restoring machine's clock may be.
	clockTolerance = time.Minute
)

// Restore makes dir the directory of a lone server with the backup's state. It does nothing to a directory that came
// from the same backup or the same path, so the command line that restored a node can also restart it.
//
// The directory may hold logs, and the keys of the backup's cluster. The backup's staged files go into files.
func Restore(ctx context.Context, path, dir string, files filestore.Store, logger hclog.Logger) error {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	restoredID, restoredPath, _ := strings.Cut(state.Origin(dir), "\n")
	skip := func() error {
		logger.Warn("not restoring again: the directory came from this backup, and keeps all that has happened since; "+
			"to go back, restore into an empty one", "dir", dir, "backup", path)
		return nil
	}
	if restoredPath == path {
		return skip()
	}
	file, err := os.Open(path)
	if err != nil {
		return invalid("cannot restore: %v", err)
	}
	defer func() { _ = file.Close() }()
	r, err := newReader(file)
	if err != nil {
		return err
	}
	if restoredID != "" && restoredID == r.header.GetId() {
		return skip()
	}
	if err := state.CheckEmpty(dir); err != nil {
		return invalid("cannot restore: %v", err)
	}
	if err := r.verify(); err != nil {
		return err
	}
	return r.restore(ctx, dir, files, logger)
}

func (r *reader) restore(ctx context.Context, dir string, files filestore.Store, logger hclog.Logger) error {
	taken := r.header.GetTakenAt().AsTime()
	if time.Until(taken) > clockTolerance {
		return fmt.Errorf("the backup was taken at %s, and this machine's clock is behind that; set it, as new ids are made from it",
			taken.Format(time.RFC3339))
	}
	keys, err := r.keysFor(dir)
	if err != nil {
		return err
	}
	if keys == nil {
		logger.Warn("neither the backup nor the directory has the cluster's keys, so all tokens are new; hand them out again")
		if keys, err = credentials.NewKeys(); err != nil {
			return err
		}
	}
	stream, err := r.state()
	if err != nil {
		return err
	}
	defer stream.Close()
	var safe <-chan time.Time
	err = state.Load(ctx, dir, stream, r.header.GetId()+"\n"+r.file.Name(), func(view actors.View) (*wire.Batch, error) {
		// The files are stored before the state appears, so a restore that is interrupted is repeated and not passed over.
		home, err := r.restoreFiles(ctx, view, files, logger)
		if err != nil {
			return nil, err
		}
		batch, err := actors.Restore(view, time.Now())
		if err != nil {
			return nil, err
		}
		batch.Writes = append(batch.Writes, home...)
		safe = time.After(headStart)
		// The keys are saved before the state. If the restore is interrupted, a directory with keys and no state can be
		// restored into again.
		return batch, keys.Restored(batch.GetEpoch()).Save(dir)
	})
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", r.file.Name(), err)
	}
	<-safe
	logger.Info("restored a backup", "backup", r.file.Name(), "taken", taken.Format(time.RFC3339))
	return nil
}

// keysFor returns the keys for the restored cluster, or nil if neither the directory nor the backup has any. The
// directory's keys are preferred, because they may know of later tokens than the backup does.
func (r *reader) keysFor(dir string) (*credentials.Keys, error) {
	keys, err := credentials.LoadKeys(dir)
	switch authority := r.header.GetAuthority(); {
	case err != nil:
		return nil, err
	case keys != nil && len(authority) > 0 && !bytes.Equal(authority, new(keys.Fingerprint())[:]):
		return nil, invalid("%s is a backup of another cluster than %s; restore it into an empty directory",
			r.file.Name(), credentials.KeysPath(dir))
	case keys != nil:
		return keys.With(r.header.GetKeys().GetRotations()), nil
	case r.header.GetKeys() == nil:
		return nil, nil
	}
	if keys, err = credentials.KeysFrom(r.header.GetKeys()); err != nil {
		return nil, errors.Join(damaged(r.file), err)
	}
	return keys, nil
}
