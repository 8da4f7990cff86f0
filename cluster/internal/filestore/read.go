package filestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/muster/muster/cluster/internal/ctxio"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// HashesToRead checks a request to read, and gives the hash of each of its files.
func HashesToRead(request *messages.ReadFilesRequest) ([]wire.Hash, error) {
	files := request.GetFiles()
	if len(files) > messages.MaxFilePieces {
		return nil, invalid("the request names %d files, over the limit of %d", len(files), messages.MaxFilePieces)
	}
	if request.GetMaxBytes() < 0 {
		return nil, invalid("max_bytes is negative")
	}
	hashes := make([]wire.Hash, len(files))
	for i, file := range files {
		var err error
		if hashes[i], err = wire.ParseHash(file.GetHash()); err != nil {
			return nil, err
		}
		if file.GetOffset() < 0 {
			return nil, invalid("the offset in the file %s is negative", hashes[i])
		}
	}
	return hashes, nil
}

// Read answers a request to read. It stops before a file that is not stored, and if that is the first, refuses with the
// code for data loss.
func (d *Depot) Read(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	hashes, err := HashesToRead(request)
	if err != nil {
		return nil, err
	}
	budget := int64(messages.MaxPieceBytes)
	if request.GetMaxBytes() > 0 {
		budget = min(budget, int64(request.GetMaxBytes()))
	}
	response := &messages.ReadFilesResponse{}
	files := &opener{store: d.store, hashes: hashes, positions: request.GetFiles()}
	defer files.close()
	for i := range hashes {
		piece, err := d.readPiece(ctx, files, i, budget)
		switch {
		case err != nil && i > 0:
			return response, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "the file %s is not in the store", hashes[i])
		case err != nil:
			return nil, fmt.Errorf("cannot read the stored file %s: %w", hashes[i], err)
		}
		whole := piece.Offset >= piece.Size-int64(len(piece.Data))
		if whole || len(piece.Data) > 0 {
			response.Pieces = append(response.Pieces, piece)
		}
		if !whole {
			break
		}
		budget -= int64(len(piece.Data))
	}
	return response, nil
}

func (d *Depot) readPiece(ctx context.Context, files *opener, i int, budget int64) (*messages.FilePiece, error) {
	position := files.positions[i]
	if position.GetMismatch() {
		if err := d.Verify(ctx, files.hashes[i]); err != nil {
			return nil, err
		}
	}
	content, size, err := files.open(ctx, i, budget)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	piece := &messages.FilePiece{Hash: position.GetHash(), Size: size, Offset: position.GetOffset()}
	piece.Data = make([]byte, min(max(size-piece.Offset, 0), budget))
	_, err = io.ReadFull(content, piece.Data)
	return piece, err
}

// Verify reads a stored file, and removes it if it does not match its hash. The error is an [fs.ErrNotExist] if the file is
// then absent.
func (d *Depot) Verify(ctx context.Context, hash wire.Hash) error {
	d.mu.Lock()
	t := d.checks[hash]
	if t == nil {
		t = d.start(func(ctx context.Context) error { return d.verify(ctx, hash) })
		d.checks[hash] = t
	}
	d.mu.Unlock()
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *Depot) verify(ctx context.Context, hash wire.Hash) error {
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.checks, hash)
	}()
	content, size, err := d.store.Open(ctx, hash, 0)
	if err != nil {
		return err
	}
	err = check(ctxio.Reader(ctx, content), hash, size)
	_ = content.Close()
	if !errors.Is(err, ErrMismatch) {
		return err
	}
	d.config.Logger.Warn("a stored file is damaged, and is removed", "hash", hash)
	if err := d.store.Remove(ctx, []wire.Hash{hash}); err != nil {
		d.config.Logger.Warn("a damaged file cannot be removed", "hash", hash, "error", err)
		return fs.ErrNotExist
	}
	d.config.Dropped(hash)
	return fs.ErrNotExist
}
