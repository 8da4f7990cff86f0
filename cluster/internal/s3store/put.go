package s3store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages/wire"
)

const (
	// Parts are streamed, so their size costs no memory. It bounds what is sent again after a cut.
	partBytes   = 16 << 20
	maxParts    = 10_000
	partsAtOnce = 4
	// abortTimeout bounds the abort of a failed upload, which may be why a server is slow to stop.
	abortTimeout = 5 * time.Second
	// pageSize is the most entries that S3 gives in one answer.
	pageSize = 1000
)

// Put implements [filestore.Store]. Each request carries the SHA-256 of its content, so the store refuses what was damaged
// on the way.
func (s *Store) Put(ctx context.Context, files []filestore.Incoming) error {
	return inParallel(ctx, len(files), requestsAtOnce, func(ctx context.Context, i int) error {
		if files[i].Size > s.partBytes {
			return s.putInParts(ctx, files[i])
		}
		return s.putWhole(ctx, files[i])
	})
}

func (s *Store) putWhole(ctx context.Context, file filestore.Incoming) error {
	if err := file.Check(); err != nil {
		return err
	}
	return s.inTurn(ctx, func() error {
		content := io.NewSectionReader(file.Content, 0, file.Size)
		_, err := s.client.PutObject(ctx, s.bucket, s.keyOf(file.Hash), content, file.Size, "", file.Hash.String(), putOptions())
		return s.explain(ctx, err)
	})
}

// putOptions turns off the library's signing of chunks, which would take the place of the hash that is given.
func putOptions() minio.PutObjectOptions { return minio.PutObjectOptions{DisableContentSha256: true} }

// putInParts makes the object only once all its parts have arrived and have the file's hash.
func (s *Store) putInParts(ctx context.Context, file filestore.Incoming) error {
	key := s.keyOf(file.Hash)
	upload, err := s.client.NewMultipartUpload(ctx, s.bucket, key, minio.PutObjectOptions{})
	if err != nil {
		return s.explain(ctx, err)
	}
	parts, err := s.sendParts(ctx, file, upload)
	if err == nil {
		_, err = s.client.CompleteMultipartUpload(ctx, s.bucket, key, upload, parts, minio.PutObjectOptions{})
		err = s.explain(ctx, err)
	}
	if err != nil {
		aborting, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		// If this fails too, AbortUploads finds the parts later.
		_ = s.client.AbortMultipartUpload(aborting, s.bucket, key, upload)
	}
	return err
}

func (s *Store) sendParts(ctx context.Context, file filestore.Incoming, upload string) ([]minio.CompletePart, error) {
	size := max(s.partBytes, file.Size/maxParts+1)
	parts := make([]minio.CompletePart, (file.Size+size-1)/size)
	section := func(i int) *io.SectionReader {
		start := int64(i) * size
		return io.NewSectionReader(file.Content, start, min(size, file.Size-start))
	}
	// The parts are hashed in order, for the hash of the whole, while those before them are being sent.
	whole := sha256.New()
	hashed := make([]chan struct{}, len(parts)+1)
	for i := range hashed {
		hashed[i] = make(chan struct{})
	}
	close(hashed[0])
	err := inParallel(ctx, len(parts), partsAtOnce, func(ctx context.Context, i int) error {
		<-hashed[i]
		sum := sha256.New()
		n, err := io.Copy(io.MultiWriter(whole, sum), section(i))
		close(hashed[i+1])
		if err != nil {
			return err
		}
		if n != section(i).Size() {
			return mismatch(file)
		}
		options := minio.PutObjectPartOptions{Sha256Hex: hex.EncodeToString(sum.Sum(nil)), DisableContentSha256: true}
		return s.inTurn(ctx, func() error {
			part, err := s.client.PutObjectPart(ctx, s.bucket, s.keyOf(file.Hash), upload, i+1, section(i), n, options)
			parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: part.ETag}
			return s.explain(ctx, err)
		})
	})
	if err == nil && wire.Hash(whole.Sum(nil)) != file.Hash {
		err = mismatch(file)
	}
	return parts, err
}

func mismatch(file filestore.Incoming) error {
	return fmt.Errorf("file %s: %w", file.Hash, filestore.ErrMismatch)
}

// AbortUploads implements [filestore.Bucket].
func (s *Store) AbortUploads(ctx context.Context, idleSince time.Time) error {
	var page minio.ListMultipartUploadsResult
	for {
		var err error
		page, err = s.client.ListMultipartUploads(ctx, s.bucket, s.prefix+filesFolder, page.NextKeyMarker, page.NextUploadIDMarker, "", pageSize)
		if err != nil {
			return s.explain(ctx, err)
		}
		for _, upload := range page.Uploads {
			if err := s.abortIfIdle(ctx, upload, idleSince); err != nil && codeOf(err) != minio.NoSuchUpload {
				return s.explain(ctx, err)
			}
		}
		if !page.IsTruncated || len(page.Uploads) == 0 {
			return nil
		}
	}
}

func (s *Store) abortIfIdle(ctx context.Context, upload minio.ObjectMultipartInfo, idleSince time.Time) error {
	if _, ours := s.hashOf(upload.Key); !ours {
		return nil
	}
	latest := upload.Initiated
	page := minio.ListObjectPartsResult{IsTruncated: true}
	for page.IsTruncated {
		var err error
		if page, err = s.client.ListObjectParts(ctx, s.bucket, upload.Key, upload.UploadID, page.NextPartNumberMarker, pageSize); err != nil {
			return err
		}
		for _, part := range page.ObjectParts {
			if part.LastModified.After(latest) {
				latest = part.LastModified
			}
		}
	}
	// Some stores do not say when an upload began. One that has no part either takes no room, and may have only just begun.
	if latest.IsZero() || latest.After(idleSince) {
		return nil
	}
	return s.client.AbortMultipartUpload(ctx, s.bucket, upload.Key, upload.UploadID)
}
