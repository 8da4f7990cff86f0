// Package s3store is the [filestore.Bucket] for S3 and the stores that speak its protocol.
//
// Under its prefix it keeps the marker, muster-cluster.json, and each file as muster-files/HASH. It never lists or removes
// an object with any other name.
package s3store

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	markerName  = "muster-cluster.json"
	filesFolder = "muster-files/"
	// requestsAtOnce bounds the requests that ask about files or put them, over all calls.
	requestsAtOnce = 32
	// tries is for each request. Those who call the cluster go on trying for longer.
	tries = 4
)

// Store is safe for concurrent use.
type Store struct {
	client      *minio.Core
	transport   *http.Transport
	credentials *credentials.Credentials
	bucket      string
	// prefix is empty or ends in a slash.
	prefix string
	// partBytes is the least size of a part, and the most of a file that is put in one request.
	partBytes int64
	turns     chan struct{}
}

// New checks the configuration, and sends nothing to the store.
func New(config Config) (_ *Store, err error) {
	s := &Store{partBytes: partBytes, turns: make(chan struct{}, requestsAtOnce)}
	if s.bucket, s.prefix, err = parseURL(config.URL); err != nil {
		return nil, err
	}
	endpoint, err := config.endpoint()
	if err != nil {
		return nil, err
	}
	if s.credentials, err = config.credentials(); err != nil {
		return nil, err
	}
	secure := endpoint.Scheme == "https"
	if s.transport, err = newTransport(secure); err != nil {
		return nil, err
	}
	s.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: s.credentials, Secure: secure, Transport: s.transport, MaxRetries: tries,
		Region: cmp.Or(config.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, invalid("cannot use the S3 endpoint %s: %v", endpoint, err)
	}
	return s, nil
}

// Location implements [filestore.Bucket].
func (s *Store) Location() string { return strings.TrimSuffix("s3://"+s.bucket+"/"+s.prefix, "/") }

// CloseIdle implements [filestore.Bucket].
func (s *Store) CloseIdle() { s.transport.CloseIdleConnections() }

func (s *Store) keyOf(hash wire.Hash) string { return s.prefix + filesFolder + hash.String() }

// hashOf reports whether the key is one that keyOf gives.
func (s *Store) hashOf(key string) (hash wire.Hash, ours bool) {
	raw, err := hex.DecodeString(strings.TrimPrefix(key, s.prefix+filesFolder))
	if err != nil || len(raw) != len(hash) {
		return hash, false
	}
	return wire.Hash(raw), s.keyOf(wire.Hash(raw)) == key
}

// inParallel calls work for each number below count, until one fails. The work must take a turn for each request.
func inParallel(ctx context.Context, count, atOnce int, work func(ctx context.Context, i int) error) error {
	group, going := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < count && going.Err() == nil; i++ {
		group.Go(func() error { return work(going, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// inTurn makes a request once fewer than requestsAtOnce are under way.
func (s *Store) inTurn(ctx context.Context, request func() error) error {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
		return request()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sizes implements [filestore.Store].
func (s *Store) Sizes(ctx context.Context, hashes []wire.Hash) ([]int64, error) {
	sizes := make([]int64, len(hashes))
	err := inParallel(ctx, len(hashes), requestsAtOnce, func(ctx context.Context, i int) error {
		return s.inTurn(ctx, func() (err error) {
			sizes[i], err = s.sizeOf(ctx, hashes[i])
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return sizes, nil
}

func (s *Store) sizeOf(ctx context.Context, hash wire.Hash) (int64, error) {
	info, err := s.client.StatObject(ctx, s.bucket, s.keyOf(hash), minio.StatObjectOptions{})
	if codeOf(err) == minio.NoSuchKey {
		return filestore.Absent, nil
	}
	return info.Size, s.explain(ctx, err)
}

// Open implements [filestore.Store].
func (s *Store) Open(ctx context.Context, hash wire.Hash, offset int64) (io.ReadCloser, int64, error) {
	return s.OpenRange(ctx, hash, offset, messages.MaxFileSize)
}

// OpenRange implements [filestore.Bucket].
func (s *Store) OpenRange(ctx context.Context, hash wire.Hash, offset, length int64) (io.ReadCloser, int64, error) {
	offset = min(offset, messages.MaxFileSize)
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+max(length, 1)-1); err != nil {
		return nil, 0, err
	}
	body, info, header, err := s.client.GetObject(ctx, s.bucket, s.keyOf(hash), options)
	switch {
	case codeOf(err) == minio.NoSuchKey:
		return nil, 0, absent(hash)
	case minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return s.openAtEnd(ctx, hash)
	case err != nil:
		return nil, 0, s.explain(ctx, err)
	}
	content := &download{ctx: ctx, store: s, body: body}
	// A store may answer with the whole file if that is what the range comes to.
	span := header.Get("Content-Range")
	if span == "" && (offset == 0 || info.Size == 0) {
		return content, info.Size, nil
	}
	_, total, _ := strings.Cut(span, "/")
	size, err := strconv.ParseInt(total, 10, 64)
	if err != nil {
		_ = body.Close()
		return nil, 0, conflict("the S3 store at %s does not give the part of a file that it is asked for", s.client.EndpointURL())
	}
	return content, size, nil
}

func (s *Store) openAtEnd(ctx context.Context, hash wire.Hash) (io.ReadCloser, int64, error) {
	size, err := s.sizeOf(ctx, hash)
	if err != nil {
		return nil, 0, err
	}
	if size == filestore.Absent {
		return nil, 0, absent(hash)
	}
	return http.NoBody, size, nil
}

func absent(hash wire.Hash) error { return fmt.Errorf("file %s: %w", hash, fs.ErrNotExist) }

// download is the body of a response. Its errors say that the store was lost, so that the read is tried again.
type download struct {
	ctx   context.Context
	store *Store
	body  io.ReadCloser
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if err == nil || err == io.EOF {
		return n, err
	}
	return n, d.store.explain(d.ctx, err)
}

func (d *download) Close() error { return d.body.Close() }

// List implements [filestore.Store].
func (s *Store) List(ctx context.Context) iter.Seq2[filestore.Info, error] {
	return func(yield func(filestore.Info, error) bool) {
		options := minio.ListObjectsOptions{Prefix: s.prefix + filesFolder, Recursive: true, FetchOwner: new(false)}
		for object := range s.client.ListObjectsIter(ctx, s.bucket, options) {
			if object.Err != nil {
				yield(filestore.Info{}, s.explain(ctx, object.Err))
				return
			}
			hash, ours := s.hashOf(object.Key)
			if ours && !yield(filestore.Info{Hash: hash, Size: object.Size, Stored: object.LastModified}, nil) {
				return
			}
		}
		// The library ends a listing in silence when its context ends.
		if err := ctx.Err(); err != nil {
			yield(filestore.Info{}, err)
		}
	}
}

// Remove implements [filestore.Store].
func (s *Store) Remove(ctx context.Context, hashes []wire.Hash) error {
	objects := func(yield func(minio.ObjectInfo) bool) {
		for _, hash := range hashes {
			if !yield(minio.ObjectInfo{Key: s.keyOf(hash)}) {
				return
			}
		}
	}
	results, err := s.client.RemoveObjectsWithIter(ctx, s.bucket, objects, minio.RemoveObjectsOptions{})
	if err != nil {
		return s.explain(ctx, err)
	}
	for result := range results {
		if result.Err != nil && codeOf(result.Err) != minio.NoSuchKey {
			return s.explain(ctx, result.Err)
		}
	}
	return ctx.Err()
}
