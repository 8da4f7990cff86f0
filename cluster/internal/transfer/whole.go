package transfer

import (
	"context"
	"os"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Upload stores files whose hashes are known already, each from its path on this machine. It returns once they are safe.
func Upload(ctx context.Context, to messages.Client, local []*messages.StagedFile) error {
	list, err := transfersOf(local...)
	if err != nil {
		return err
	}
	return Push(ctx, SendTo(to), list, OpenPath, Options{})
}

// Download writes the content of a stored file to a path on this machine, and checks it. It does not sync the file.
func Download(ctx context.Context, from messages.Client, file *messages.StagedFile, path string) error {
	list, err := transfersOf(file)
	if err != nil {
		return err
	}
	create := func(File) (Target, error) {
		file, err := os.Create(path)
		return unsyncedFile{file}, err
	}
	return Pull(ctx, ReadFrom(from), list, create, Options{})
}

func transfersOf(files ...*messages.StagedFile) ([]File, error) {
	list := make([]File, len(files))
	for i, file := range files {
		hash, err := wire.ParseHash(file.Hash)
		if err != nil {
			return nil, err
		}
		list[i] = File{Hash: hash, Size: file.Size, Name: file.Path}
	}
	return list, nil
}

type unsyncedFile struct{ *os.File }

func (f unsyncedFile) Keep() error { return f.Close() }

func (f unsyncedFile) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// AppendContent appends the content of a stored file, which it checks.
func AppendContent(ctx context.Context, from messages.Client, file *messages.StagedFile, to []byte) ([]byte, error) {
	list, err := transfersOf(file)
	if err != nil {
		return nil, err
	}
	var whole []byte
	create := func(File) (Target, error) {
		target := &Buffer{Kept: func(content []byte) { whole = content }}
		target.Grow(len(to) + int(file.Size))
		target.Write(to)
		return target, nil
	}
	err = Pull(ctx, ReadFrom(from), list, create, Options{Inline: true})
	return whole, err
}

// Moved is what a transfer has moved. What was there already does not count.
type Moved struct{ Files, Bytes int64 }
