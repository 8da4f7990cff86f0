package replicas

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Send answers a request to send files, in which "safely stored" means on a majority of the voters. If a store is full,
// spare files give way first.
func (l *Leader) Send(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
	hashes, err := filestore.HashesToSend(request)
	if err != nil {
		return nil, err
	}
	// The lease comes first, or making room for some of the files could remove the others.
	if err := l.lease(ctx, hashes); err != nil {
		return nil, err
	}
	response, err := l.send(ctx, request, hashes)
	if !errors.Is(err, filestore.ErrFull) {
		return response, err
	}
	wanted := l.bytesWanted(ctx, request, hashes)
	if l.exceedsStore(wanted) {
		// All the spare files would go, and in vain.
		return nil, err
	}
	if again, failure := l.makeRoom(ctx, wanted); failure != nil {
		return nil, failure
	} else if !again {
		return nil, err
	}
	if response, err = l.send(ctx, request, hashes); errors.Is(err, filestore.ErrFull) {
		return nil, unavailable("the file store is full, and spare files are being removed")
	}
	return response, err
}

// bytesWanted is the size of those of the request's files that the leader lacks.
func (l *Leader) bytesWanted(ctx context.Context, request *messages.SendFilesRequest, hashes []wire.Hash) (bytes int64) {
	sizes, _ := l.Shelf.depot.Store().Sizes(ctx, hashes)
	for i, size := range sizes {
		if size == filestore.Absent {
			bytes += request.GetPieces()[i].GetSize()
		}
	}
	return bytes
}

// exceedsStore reports whether so many bytes would not fit in the leader's store even if that were empty.
func (l *Leader) exceedsStore(bytes int64) bool {
	disk, local := l.Shelf.depot.Store().(*filestore.Disk)
	if !local {
		return false
	}
	usage, err := disk.Usage()
	return err == nil && bytes > usage.Limit
}

func (l *Leader) send(ctx context.Context, request *messages.SendFilesRequest, hashes []wire.Hash) (*messages.SendFilesResponse, error) {
	response, err := l.Shelf.depot.Send(ctx, request)
	if err != nil || l.Shared {
		return response, err
	}
	l.mu.Lock()
	alone := len(l.members()) == 1
	l.mu.Unlock()
	if alone {
		return response, nil
	}
	// Other servers may have a file of which nothing has arrived here. One that has begun to arrive is left to do so.
	skip := map[wire.Hash]bool{}
	response.Lacking = slices.DeleteFunc(response.Lacking, func(position *messages.FilePosition) bool {
		begun := position.GetOffset() > 0 || position.GetMismatch()
		skip[wire.Hash(position.GetHash())] = begun
		return !begun
	})
	var asked []wire.Hash
	for _, hash := range hashes {
		if !skip[hash] {
			skip[hash] = true
			asked = append(asked, hash)
		}
	}
	unsafe, err := l.secureAll(ctx, asked)
	if err != nil {
		return nil, err
	}
	for _, hash := range unsafe.absent {
		response.Lacking = append(response.Lacking, &messages.FilePosition{Hash: hash[:]})
	}
	for _, file := range unsafe.copying {
		response.Lacking = append(response.Lacking, &messages.FilePosition{Hash: file.Hash[:], Offset: file.Size})
	}
	return response, nil
}

// Missing gives those of the files that would have to be sent, and sees to it that the others are safely stored. While
// they are still being copied, it refuses with the code that has a caller try again.
func (l *Leader) Missing(ctx context.Context, hashes []wire.Hash) ([]wire.Hash, error) {
	unsafe, err := l.secureAll(ctx, hashes)
	if err == nil && len(unsafe.absent) == 0 && len(unsafe.copying) > 0 {
		return nil, unavailable("the servers are still copying %s to each other", countFiles(len(unsafe.copying)))
	}
	return unsafe.absent, err
}
