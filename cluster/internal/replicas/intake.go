package replicas

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
)

// storeError is a failure of the leader's own store, and not of the server that it fetches from.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// intake is the target of each file of one pull in turn. It hands their content to a depot in full requests, so that small
// files share a sync.
type intake struct {
	ctx   context.Context
	depot *filestore.Depot
	// pieces have yet to be handed over. They hold so many bytes, and the ends of so many files.
	pieces      []*messages.FilePiece
	bytes, ends int
	// stored counts the files that the depot has taken whole.
	stored int
	// current is the last of the pieces while a file is open.
	current *messages.FilePiece
	failure error
}

func (in *intake) begin(file transfer.File) (transfer.Target, error) {
	in.open(&messages.FilePiece{Hash: file.Hash[:], Size: file.Size})
	return in, nil
}

func (in *intake) open(piece *messages.FilePiece) {
	in.current = piece
	in.pieces = append(in.pieces, piece)
}

func (in *intake) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if in.bytes == messages.MaxPieceBytes {
			full := in.current
			if err := in.flush(); err != nil {
				return 0, err
			}
			in.open(&messages.FilePiece{Hash: full.Hash, Size: full.Size, Offset: full.Offset + int64(len(full.Data))})
		}
		count := min(len(rest), messages.MaxPieceBytes-in.bytes)
		in.current.Data = append(in.current.Data, rest[:count]...)
		in.bytes += count
		rest = rest[count:]
	}
	return len(data), nil
}

func (in *intake) Keep() error {
	in.current = nil
	in.ends++
	return nil
}

// Discard cannot take back what the depot has of a large file. The depot finds that wrong once the rest has come, and
// throws it away, so the next try succeeds.
func (in *intake) Discard() {
	if i := slices.Index(in.pieces, in.current); i >= 0 {
		in.bytes -= len(in.current.Data)
		in.pieces = in.pieces[:i]
	}
	in.current = nil
}

func (in *intake) flush() error {
	if len(in.pieces) == 0 || in.failure != nil {
		return in.failure
	}
	response, err := in.depot.Send(in.ctx, &messages.SendFilesRequest{Pieces: in.pieces})
	unfinished := len(in.pieces) - in.ends
	if err == nil && len(response.GetLacking()) > unfinished {
		err = errors.New("a file that was fetched from another server did not arrive whole")
	}
	if err != nil {
		in.failure = storeError{err}
		return in.failure
	}
	in.stored += in.ends
	in.pieces, in.bytes, in.ends = nil, 0, 0
	return nil
}
