package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/state/disk"
	"github.com/muster/muster/messages"
)

// Save asks for a backup, and puts it at path once it is whole, checked and on disk.
func Save(ctx context.Context, from messages.Client, request *messages.BackupRequest, path string) (*protocol.BackupHeader, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, invalid("%s is not a plain file; give the name of the file to write", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, invalid("cannot write a backup in %s: %v; choose another folder", filepath.Dir(path), cause.Err)
	} else if err != nil {
		return nil, err
	}
	header, err := receive(ctx, from, request, draft)
	if closeErr := draft.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = disk.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
		return nil, fmt.Errorf("no backup was written to %s: %w", path, err)
	}
	return header, nil
}

func receive(ctx context.Context, from messages.Client, request *messages.BackupRequest, draft *os.File) (*protocol.BackupHeader, error) {
	var size int64
	err := messages.Stream(ctx, from, request, func(piece *messages.BackupResponse) error {
		n, err := draft.WriteAt(piece.GetData(), piece.GetOffset())
		size = piece.GetOffset() + int64(n)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Truncate the file, because an earlier try that was cut off may have written more than the final one.
	if err := errors.Join(draft.Truncate(size), draft.Sync()); err != nil {
		return nil, err
	}
	r, err := newReader(draft)
	if err != nil {
		return nil, err
	}
	return r.header, r.verify()
}
