package cluster

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
)

// FileStore is where a cluster keeps the files of staged workflows. The zero value is the servers' disks, and the package
// [github.com/muster/muster/cluster/s3] makes others.
type FileStore = filestore.Handle

// ClaimFiles tells a cluster that was restored from a backup that no other copy of it uses its bucket, and gives the location
// of that. From then on it removes the files that it does not need, and no other copy removes any. It takes a server's token.
func ClaimFiles(ctx context.Context, client Client) (location string, err error) {
	err = client.Do(ctx, &protocol.ClaimFilesRequest{}, func(home proto.Message) error {
		location = home.(*protocol.FileHome).GetLocation()
		return nil
	})
	return location, err
}
