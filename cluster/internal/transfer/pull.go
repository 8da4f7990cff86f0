package transfer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// maxCopies is how many times a file is read before it counts as damaged for good. Each may come from another server.
const maxCopies = 5

var errUnasked = errors.New("the server did not answer with the pieces of files that it was asked for")

// Pull fetches the files in order, each into a target of its own, with one target open at a time. If content does not match
// its hash, Pull discards the target, has the server check its copy, and makes another. A file that the store has lost
// is a refusal with the code for data loss.
func Pull(ctx context.Context, read Read, files []File, create func(File) (Target, error), options Options) error {
	p := &puller{read: read, files: files, create: create, options: options.withDefaults(), sum: sha256.New()}
	defer p.discard()
	for _, file := range files {
		p.total += file.Size - file.Have
	}
	p.at = p.startOf(0)
	p.options.Progress(0, p.total)
	for p.at.file < len(files) {
		if err := p.pullAsPlanned(ctx); err != nil {
			return err
		}
	}
	return nil
}

type puller struct {
	read        Read
	files       []File
	create      func(File) (Target, error)
	options     Options
	done, total int64

	// at is the next byte to be written. The fields after it are about its file.
	at     span
	target Target
	sum    hash.Hash
	// mismatches counts the copies that were wrong, and untold says that the server has yet to hear of the last.
	mismatches int
	untold     bool
}

// startOf gives the first byte of a file that its target lacks.
func (p *puller) startOf(file int) span {
	if file == len(p.files) {
		return span{file: file}
	}
	return span{file: file, offset: p.files[file].Have}
}

// pullAsPlanned asks for the next pieces before the earlier ones have come. It returns early if an answer falls short, since
// the calls behind it then ask for the wrong pieces.
func (p *puller) pullAsPlanned(ctx context.Context) error {
	calls := newPipeline[*messages.ReadFilesResponse](ctx, p.options)
	defer calls.close()
	for planned := p.at; p.at.file < len(p.files); {
		// A call that reports a mismatch goes alone, or those beside it would read the damaged copy.
		if planned.file < len(p.files) && calls.hasRoom() && (!p.untold || calls.isEmpty()) {
			var spans []span
			spans, planned = p.plan(planned, calls.callSize())
			if err := p.start(calls, spans); err != nil {
				return err
			}
			continue
		}
		asPlanned, err := p.take(calls.next())
		if err != nil {
			return err
		}
		p.options.Progress(p.done, p.total)
		if !asPlanned {
			break
		}
	}
	return nil
}

func (p *puller) plan(from span, budget int64) (spans []span, next span) {
	for ; from.file < len(p.files) && len(spans) < messages.MaxFilePieces && budget > 0; from = p.startOf(from.file + 1) {
		size := p.files[from.file].Size
		from.size = min(size-from.offset, budget)
		spans = append(spans, from)
		if from.end() < size {
			return spans, span{file: from.file, offset: from.end()}
		}
		budget -= fileCost + from.size
	}
	return spans, from
}

func (p *puller) start(calls *pipeline[*messages.ReadFilesResponse], spans []span) error {
	if err := calls.enter(spans); err != nil {
		return err
	}
	request := &messages.ReadFilesRequest{Files: make([]*messages.FilePosition, len(spans))}
	for i, s := range spans {
		request.Files[i] = &messages.FilePosition{Hash: p.files[s.file].Hash[:], Offset: s.offset}
		request.MaxBytes += int32(s.size)
	}
	request.Files[0].Mismatch = p.untold
	calls.start(spans, func(ctx context.Context) (*messages.ReadFilesResponse, error) { return p.read(ctx, request) })
	return nil
}

// take writes the pieces of a response, and reports whether they were all that was asked for.
func (p *puller) take(c *call[*messages.ReadFilesResponse]) (asPlanned bool, err error) {
	if messages.CodeOf(c.err) == messages.Refusal_CODE_DATA_LOSS && p.files[p.at.file].Name != "" {
		return false, fmt.Errorf("%s: %w", p.files[p.at.file], c.err)
	} else if c.err != nil {
		return false, c.err
	}
	p.untold = false
	pieces := c.response.GetPieces()
	if len(pieces) == 0 || len(pieces) > len(c.spans) {
		return false, errUnasked
	}
	for i, piece := range pieces {
		if err := p.write(piece); err != nil || p.untold {
			return false, err
		}
		if int64(len(piece.GetData())) != c.spans[i].size {
			return false, nil
		}
	}
	return len(pieces) == len(c.spans), nil
}

func (p *puller) write(piece *messages.FilePiece) error {
	file, data := p.files[p.at.file], piece.GetData()
	left := file.Size - p.at.offset
	switch {
	case !bytes.Equal(piece.GetHash(), file.Hash[:]) || piece.GetOffset() != p.at.offset:
		return errUnasked
	case piece.GetSize() != file.Size:
		return p.mismatch()
	case int64(len(data)) > left || len(data) == 0 && left > 0:
		return errUnasked
	}
	if p.target == nil {
		if err := p.begin(file); err != nil {
			return err
		}
	}
	if _, err := p.target.Write(data); err != nil {
		return err
	}
	p.sum.Write(data)
	p.at.offset += int64(len(data))
	p.done += int64(len(data))
	if p.at.offset < file.Size {
		return nil
	}
	if wire.Hash(p.sum.Sum(nil)) != file.Hash {
		return p.mismatch()
	}
	target := p.target
	p.target = nil
	p.at = p.startOf(p.at.file + 1)
	p.mismatches = 0
	p.sum.Reset()
	return target.Keep()
}

// begin makes the present file's target, and hashes what that holds already.
func (p *puller) begin(file File) error {
	file.Have = p.at.offset
	target, err := p.create(file)
	if err != nil {
		return err
	}
	p.target = target
	if file.Have > 0 {
		// If less is there than was said, the file fails its check.
		_, err = io.Copy(p.sum, io.NewSectionReader(target.(io.ReaderAt), 0, file.Have))
	}
	return err
}

// mismatch starts the present file again.
func (p *puller) mismatch() error {
	p.discard()
	p.sum.Reset()
	p.done = max(0, p.done-p.at.offset)
	p.at.offset = 0
	p.untold = true
	p.mismatches++
	if p.mismatches == maxCopies {
		return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "%s is damaged in the store: its content does not match its hash and size", p.files[p.at.file])
	}
	return nil
}

func (p *puller) discard() {
	if p.target != nil {
		p.target.Discard()
		p.target = nil
	}
}
