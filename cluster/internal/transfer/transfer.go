// Package transfer sends files to a store and fetches them from it, over any pair of calls like SendFiles and ReadFiles.
//
// Memory is bounded whatever the files' sizes, and small files share a call. The calls are safe to repeat and name their
// offsets, so a transfer goes on where it was if they ride out cuts and changes of leader, as those of a
// [messages.Client] do. An error from a call ends the transfer.
//
// A sender keeps on its way what it has seen carried in one and a half round trips and 250 ms, as the link does.
package transfer

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// File is one file of a transfer.
type File struct {
	Hash wire.Hash
	Size int64
	// Name is for errors, and for the caller's own functions.
	Name string
	// Have is for Pull: how many of the file's first bytes its target holds already. That target must be an [io.ReaderAt].
	// If the content then fails its check, the next target is made for a file whose Have is zero.
	Have int64
}

func (f File) String() string {
	if f.Name == "" {
		return "the file " + f.Hash.String()
	}
	return f.Name
}

// Send makes one call like SendFiles. It may be called concurrently.
type Send func(context.Context, *messages.SendFilesRequest) (*messages.SendFilesResponse, error)

// Read makes one call like ReadFiles. It may be called concurrently.
type Read func(context.Context, *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error)

// SendTo sends with a client's SendFiles.
func SendTo(client messages.Client) Send {
	return func(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
		return messages.Call(ctx, client, request)
	}
}

// ReadFrom reads with a client's ReadFiles.
func ReadFrom(client messages.Client) Read {
	return func(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
		return messages.Call(ctx, client, request)
	}
}

// Options may be left empty.
type Options struct {
	// Progress is told how many bytes have been moved, of those that have to be. What the store had already counts in
	// neither. It is called on the transfer's own goroutine.
	Progress func(done, total int64)
	// Pace should be shared by all the transfers that take one way through the network.
	Pace *Pace
	// LikelyNew has [Push] send a few small files without first asking whether the store has them, which saves a round trip.
	LikelyNew bool
	// Inline makes the calls one at a time on the caller's goroutine, in pieces of one size, with no pace, clock or timer. A
	// simulation needs that to follow its seed.
	Inline bool
}

func (o Options) withDefaults() Options {
	if o.Progress == nil {
		o.Progress = func(int64, int64) {}
	}
	if o.Pace == nil {
		o.Pace = &Pace{}
	}
	return o
}

// Open reads a file that is to be sent, from an offset.
type Open func(file File, offset int64) (io.ReadCloser, error)

// OpenPath is an [Open] for files whose names are their paths.
func OpenPath(file File, offset int64) (io.ReadCloser, error) {
	f, err := os.Open(file.Name)
	if err != nil {
		return nil, err
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Target takes the content of one file that is fetched. It gets exactly one call of Keep or Discard.
type Target interface {
	io.Writer
	// Keep is called once all the content has been written, and has matched its hash.
	Keep() error
	Discard()
}

// ErrChanged marks a file that no longer has the content for which it was hashed.
var ErrChanged = errors.New("changed while it was being sent")
