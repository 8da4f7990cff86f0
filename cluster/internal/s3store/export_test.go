package s3store

import "github.com/minio/minio-go/v7"

// LeastPart is the smallest part that S3 takes.
const LeastPart = 5 << 20

// UseSmallParts lets a file of a few megabytes go in parts.
func (s *Store) UseSmallParts() { s.partBytes = LeastPart }

// Raw is for what the store itself never does.
func (s *Store) Raw() (client *minio.Core, bucket, prefix string) {
	return s.client, s.bucket, s.prefix
}
