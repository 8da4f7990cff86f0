package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// Send returns once the cluster has all the files safely stored. If progress is not nil, it is told of the bytes.
func (s *Snapshot) Send(ctx context.Context, to messages.Client, progress func(done, total int64)) (transfer.Moved, error) {
	// A cluster that is too old says so more clearly to this than to a call that it does not know.
	if _, err := messages.Call(ctx, to, &messages.SubmitWithFeaturesRequest{Features: feature.UsedBy(s.Workflow)}); err != nil {
		return transfer.Moved{}, err
	}
	var list []transfer.File
	for _, file := range s.Files {
		if !wire.IsFolder(file.Path) && s.sources[wire.Hash(file.Hash)].name == file.Path {
			list = append(list, transfer.File{Hash: wire.Hash(file.Hash), Size: file.Size, Name: file.Path})
		}
	}
	var opened []source
	seen := map[wire.Hash]bool{}
	open := func(file transfer.File, offset int64) (io.ReadCloser, error) {
		if !seen[file.Hash] {
			seen[file.Hash] = true
			opened = append(opened, s.sources[file.Hash])
		}
		return s.openAt(file.Name, offset)
	}
	var moved transfer.Moved
	err := transfer.Push(ctx, transfer.SendTo(to), list, open, transfer.Options{Inline: s.project.Disk != filesys.Local, Progress: func(done, total int64) {
		moved.Bytes = done
		if progress != nil {
			progress(done, total)
		}
	}})
	for _, from := range opened {
		// A file that has grown still starts with what was hashed, so the cluster alone would not notice.
		if changed := s.checkUnchanged(from); changed != nil {
			return moved, changed
		}
	}
	moved.Files = int64(len(opened))
	if errors.Is(err, transfer.ErrChanged) {
		err = fmt.Errorf("%w, so nothing was submitted; try again once nothing writes to it", err)
	}
	return moved, err
}

func (s *Snapshot) openAt(name string, offset int64) (io.ReadCloser, error) {
	file, err := s.project.Disk.Open(s.project.PathOf(name))
	if err != nil {
		return nil, err
	}
	if seeker, is := file.(io.Seeker); is {
		_, err = seeker.Seek(offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, file, offset)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
