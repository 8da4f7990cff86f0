package filestore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"time"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// A sender has several calls on their way, so a piece may overtake those before it. If it is no more than earlyBytes
	// ahead, it waits for them for earlyWait.
	earlyBytes = 4 * messages.MaxPieceBytes
	earlyWait  = 3 * time.Second
	// storingWait is how long a call waits for the files that have arrived whole to be stored.
	storingWait = 2 * time.Second
)

// HashesToSend checks a request to send, and gives the hash of each of its pieces.
func HashesToSend(request *messages.SendFilesRequest) ([]wire.Hash, error) {
	pieces := request.GetPieces()
	if len(pieces) > messages.MaxFilePieces {
		return nil, invalid("the request has %d pieces, over the limit of %d", len(pieces), messages.MaxFilePieces)
	}
	hashes, content := make([]wire.Hash, len(pieces)), 0
	for i, piece := range pieces {
		var err error
		if hashes[i], err = wire.ParseHash(piece.GetHash()); err != nil {
			return nil, err
		}
		if piece.GetSize() < 0 || piece.GetSize() > messages.MaxFileSize {
			return nil, invalid("the size of the file %s is not from 0 to the limit of %d GiB", hashes[i], int64(messages.MaxFileSize)>>30)
		}
		if piece.GetOffset() < 0 || piece.GetOffset() > piece.GetSize()-int64(len(piece.GetData())) {
			return nil, invalid("a piece of the file %s does not lie within its size of %d bytes", hashes[i], piece.GetSize())
		}
		content += len(piece.GetData())
	}
	if content > messages.MaxPieceBytes {
		return nil, invalid("the request has %d bytes of content, over the limit of %d MiB", content, messages.MaxPieceBytes>>20)
	}
	return hashes, nil
}

// arrival is a file that the store lacks, with its pieces in one request.
type arrival struct {
	id     partID
	pieces []*messages.FilePiece
	// part is nil if no piece has been added to the file.
	part *part
}

// whole gives the file's content if one piece holds it all.
func (a *arrival) whole() ([]byte, bool) {
	for _, piece := range a.pieces {
		if int64(len(piece.GetData())) == a.id.size {
			return piece.GetData(), true
		}
	}
	return nil, false
}

// Send answers a request to send, in which "safely stored" means durable in this depot's store. The refusal for lack of
// room is an [ErrFull].
func (d *Depot) Send(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
	arrivals, err := d.admit(ctx, request)
	if errors.Is(err, ErrFull) {
		// Abandoned parts give way. A file that was stored a moment ago may also have been counted twice.
		d.dropParts(idleTime)
		arrivals, err = d.admit(ctx, request)
	}
	if err != nil {
		return nil, asRefusal(err)
	}
	lacking, err := d.receive(ctx, arrivals)
	if err != nil {
		return nil, asRefusal(err)
	}
	return &messages.SendFilesResponse{Lacking: lacking}, nil
}

// arrivals gives the request's files that are not stored, in its order.
func (d *Depot) arrivals(ctx context.Context, request *messages.SendFilesRequest) (arrivals []*arrival, err error) {
	hashes, err := HashesToSend(request)
	if err != nil {
		return nil, err
	}
	sizes, err := d.store.Sizes(ctx, hashes)
	if err != nil {
		return nil, err
	}
	byHash := map[wire.Hash]*arrival{}
	for i, piece := range request.GetPieces() {
		id := partID{hashes[i], piece.GetSize()}
		if sizes[i] == id.size {
			continue
		}
		if sizes[i] != Absent {
			// Either the sender is wrong, or the stored copy has been cut short.
			if err := d.Verify(ctx, id.hash); err == nil {
				return nil, invalid("the file %s has %d bytes, not %d", id.hash, sizes[i], id.size)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		a := byHash[id.hash]
		if a == nil {
			a = &arrival{id: id}
			byHash[id.hash] = a
			arrivals = append(arrivals, a)
		}
		if a.id != id {
			return nil, invalid("the request gives the file %s two sizes", id.hash)
		}
		a.pieces = append(a.pieces, piece)
	}
	return arrivals, nil
}

func (d *Depot) receive(ctx context.Context, arrivals []*arrival) (lacking []*messages.FilePosition, err error) {
	if len(arrivals) == 0 {
		return nil, nil
	}
	// Files that came in one piece are stored together, so that they share their syncs.
	var whole []Incoming
	var inParts []*arrival
	early, cancel := context.WithTimeout(ctx, earlyWait)
	defer cancel()
	for _, a := range arrivals {
		content, isWhole := a.whole()
		switch {
		case !isWhole:
			inParts = append(inParts, a)
			if err := d.addPieces(early, a); err != nil {
				return nil, err
			}
		case sha256.Sum256(content) == a.id.hash:
			whole = append(whole, Incoming{Hash: a.id.hash, Size: a.id.size, Content: bytes.NewReader(content), checked: true})
		default:
			lacking = append(lacking, &messages.FilePosition{Hash: a.id.hash[:], Mismatch: true})
		}
	}
	if len(whole) > 0 {
		if err := d.store.Put(ctx, whole); err != nil {
			return nil, err
		}
	}
	storing, cancel := context.WithTimeout(ctx, storingWait)
	defer cancel()
	for _, a := range inParts {
		position, err := d.positionOf(storing, a)
		if err != nil {
			return nil, err
		}
		if position != nil {
			lacking = append(lacking, position)
		}
	}
	return lacking, ctx.Err()
}

// admit refuses files that will not fit, so that their sender learns of that from its first question.
func (d *Depot) admit(ctx context.Context, request *messages.SendFilesRequest) ([]*arrival, error) {
	arrivals, err := d.arrivals(ctx, request)
	if err != nil || len(arrivals) == 0 {
		return nil, err
	}
	return arrivals, d.checkRoom(arrivals)
}

func (d *Depot) checkRoom(arrivals []*arrival) error {
	wanted, toCome, err := d.demand(arrivals)
	if err != nil {
		return err
	}
	if bounded, ok := d.store.(interface {
		Fits(files, bytes int64) error
	}); ok {
		if err := bounded.Fits(wanted.files, wanted.bytes); err != nil {
			return err
		}
		return d.room.check(toCome)
	}
	// A store elsewhere needs room here only for a file that comes in pieces, and only until that is whole.
	var largest int64
	for _, a := range arrivals {
		if a.id.size > messages.MaxPieceBytes {
			largest = max(largest, a.id.size)
		}
	}
	if largest == 0 {
		return nil
	}
	return d.room.check(amount{1, min(largest, toCome.bytes)})
}

// demand gives what the files will add to the store, with what has arrived of other files, and how much has yet to arrive.
func (d *Depot) demand(arrivals []*arrival) (wanted, toCome amount, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.load(); err != nil {
		return wanted, toCome, err
	}
	for _, a := range arrivals {
		p := d.parts[a.id]
		a.part = p
		if p == nil {
			toCome = toCome.plus(amount{1, a.id.size})
		} else if p.storing == nil {
			toCome = toCome.plus(amount{1, a.id.size - p.arrived})
			p.used = time.Now()
		}
	}
	wanted = toCome
	for _, p := range d.parts {
		if p.storing == nil {
			wanted.bytes += p.arrived
		}
	}
	return wanted, toCome, nil
}
