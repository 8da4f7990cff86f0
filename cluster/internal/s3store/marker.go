package s3store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"

	"github.com/minio/minio-go/v7"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages/wire"
)

const maxMarker = 4 << 10

// Marker implements [filestore.Bucket].
func (s *Store) Marker(ctx context.Context) (marker filestore.Marker, err error) {
	body, _, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+markerName, minio.GetObjectOptions{})
	if codeOf(err) == minio.NoSuchKey {
		return marker, nil
	} else if err != nil {
		return marker, s.explain(ctx, err)
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(io.LimitReader(body, maxMarker))
	if err != nil {
		return marker, s.explain(ctx, err)
	}
	if json.Unmarshal(text, &marker) != nil || marker.Cluster == "" {
		return filestore.Marker{}, conflict("%s/%s is damaged, or is not Muster's; choose another prefix", s.Location(), markerName)
	}
	return marker, nil
}

// CreateMarker implements [filestore.Bucket]. Of two that race, one loses, unless the store ignores conditions on a write.
func (s *Store) CreateMarker(ctx context.Context, marker filestore.Marker) (filestore.Marker, error) {
	if found, err := s.Marker(ctx); err != nil || found.Cluster != "" {
		return found, err
	}
	options := putOptions()
	options.SetMatchETagExcept("*")
	err := s.putMarker(ctx, marker, options)
	if codeOf(err) == minio.NotImplemented {
		err = s.putMarker(ctx, marker, putOptions())
	}
	if err != nil && codeOf(err) != minio.PreconditionFailed {
		return filestore.Marker{}, s.explain(ctx, err)
	}
	return s.Marker(ctx)
}

// ReplaceMarker implements [filestore.Bucket].
func (s *Store) ReplaceMarker(ctx context.Context, marker filestore.Marker) error {
	return s.explain(ctx, s.putMarker(ctx, marker, putOptions()))
}

func (s *Store) putMarker(ctx context.Context, marker filestore.Marker, options minio.PutObjectOptions) error {
	text, err := json.Marshal(marker)
	if err != nil {
		return err
	}
	options.ContentType = "application/json"
	sum := wire.Hash(sha256.Sum256(text))
	_, err = s.client.PutObject(ctx, s.bucket, s.prefix+markerName, bytes.NewReader(text), int64(len(text)), "", sum.String(), options)
	return err
}
