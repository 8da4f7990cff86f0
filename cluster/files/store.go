package files

import (
	"context"
	"os"

	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Send stores files whose hashes are known already, each from its path on this machine. It returns once they are safe.
func Send(ctx context.Context, to messages.Client, local []*messages.StagedFile) error {
	list, err := transfersOf(local...)
	if err != nil {
		return err
	}
	return transfer.Push(ctx, transfer.SendTo(to), list, transfer.OpenPath, transfer.Options{})
}

// Download writes the content of a stored file to a path on this machine, and checks it. It does not sync the file.
func Download(ctx context.Context, from messages.Client, file *messages.StagedFile, path string) error {
	list, err := transfersOf(file)
	if err != nil {
		return err
	}
	create := func(transfer.File) (transfer.Target, error) {
		file, err := os.Create(path)
		return unsyncedFile{file}, err
	}
	return transfer.Pull(ctx, transfer.ReadFrom(from), list, create, transfer.Options{})
}

func transfersOf(files ...*messages.StagedFile) ([]transfer.File, error) {
	list := make([]transfer.File, len(files))
	for i, file := range files {
		hash, err := wire.ParseHash(file.Hash)
		if err != nil {
			return nil, err
		}
		list[i] = transfer.File{Hash: hash, Size: file.Size, Name: file.Path}
	}
	return list, nil
}

type unsyncedFile struct{ *os.File }

func (f unsyncedFile) Keep() error { return f.Close() }

func (f unsyncedFile) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
