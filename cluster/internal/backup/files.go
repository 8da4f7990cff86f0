package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"io"
	"os"
	"slices"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	entryHead = sha256.Size + 8
	// trailerBytes holds the length of the files' entries, and the number of those that are intact.
	trailerBytes = 16

	// The byte after a file's content says whether that matched its hash, which is known only once it has been sent.
	entryDamaged = 0
	entryIntact  = 1
)

// ReadFiles answers a request to read stored files.
type ReadFiles func(context.Context, *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error)

// storedFile is a file that a workflow needs.
type storedFile struct {
	hash wire.Hash
	size int64
	// suspect is set once its content has been found wrong.
	suspect bool
}

// neededIn gives each file once. With an error, it gives those that it has found.
func neededIn(view actors.View) ([]storedFile, error) {
	sizes := map[wire.Hash]int64{}
	err := actors.NeededFiles(view, func(file actors.NeededFile) { sizes[file.Hash] = file.Size })
	files := make([]storedFile, 0, len(sizes))
	for hash, size := range sizes {
		files = append(files, storedFile{hash: hash, size: size})
	}
	slices.SortFunc(files, func(a, b storedFile) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	return files, err
}

// filesWriter writes the entries of a backup's files.
type filesWriter struct {
	out  io.Writer
	read ReadFiles

	written, intact int64
	// offset and sum are those of the file that has been begun.
	offset int64
	sum    hash.Hash
	// again holds the files that were damaged, to be asked for once more after the server has checked its copy.
	again []storedFile
}

// writeFiles leaves out the files that the cluster has lost, since it would otherwise have no backup of the rest.
func writeFiles(ctx context.Context, out io.Writer, files []storedFile, read ReadFiles) error {
	w := &filesWriter{out: out, read: read, sum: sha256.New()}
	if err := w.writeAll(ctx, files); err != nil {
		return err
	}
	if err := w.writeAll(ctx, w.again); err != nil {
		return err
	}
	_, err := out.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(w.written)), uint64(w.intact)))
	return err
}

func (w *filesWriter) writeAll(ctx context.Context, files []storedFile) error {
	// After a lost file, fewer are asked for at a time, so that many lost ones do not each cost a whole request.
	most := messages.MaxFilePieces
	for len(files) > 0 {
		response, err := w.read(ctx, w.request(files[:min(most, len(files))]))
		if messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS && w.offset == 0 {
			files = files[1:]
			most = 1
			continue
		} else if err != nil {
			return err
		}
		most = min(2*max(len(response.GetPieces()), 1), messages.MaxFilePieces)
		for _, piece := range response.GetPieces() {
			ended, err := w.writePiece(files[0], piece)
			if err != nil {
				return err
			}
			if ended {
				files = files[1:]
			}
		}
	}
	return nil
}

// request asks for as many of the first files as one response holds.
func (w *filesWriter) request(files []storedFile) *messages.ReadFilesRequest {
	request := &messages.ReadFilesRequest{}
	offset, total := w.offset, int64(0)
	for _, file := range files {
		request.Files = append(request.Files, &messages.FilePosition{Hash: file.hash[:], Offset: offset, Mismatch: file.suspect && offset == 0})
		total += file.size - offset
		offset = 0
		if total >= messages.MaxPieceBytes {
			break
		}
	}
	return request
}

func (w *filesWriter) writePiece(file storedFile, piece *messages.FilePiece) (ended bool, err error) {
	if piece.GetSize() != file.size {
		if w.offset > 0 {
			return false, messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the stored file %s changed during the backup", file.hash)
		}
		w.noteDamage(file)
		return true, nil
	}
	if w.offset == 0 {
		w.sum.Reset()
		err = w.write(binary.LittleEndian.AppendUint64(file.hash[:], uint64(file.size)))
	}
	w.sum.Write(piece.GetData())
	w.offset += int64(len(piece.GetData()))
	if err := cmp.Or(err, w.write(piece.GetData())); err != nil || w.offset < file.size {
		return false, err
	}
	w.offset = 0
	if wire.Hash(w.sum.Sum(nil)) != file.hash {
		w.noteDamage(file)
		return true, w.write([]byte{entryDamaged})
	}
	w.intact++
	return true, w.write([]byte{entryIntact})
}

func (w *filesWriter) noteDamage(file storedFile) {
	if !file.suspect {
		file.suspect = true
		w.again = append(w.again, file)
	}
}

func (w *filesWriter) write(data []byte) error {
	w.written += int64(len(data))
	_, err := w.out.Write(data)
	return err
}

// readTrailer finds where the state ends and the files begin.
func (r *reader) readTrailer() error {
	var trailer [trailerBytes]byte
	r.filesEnd = r.summed - trailerBytes
	if r.filesEnd < r.start {
		return damaged(r.file)
	}
	if _, err := r.file.ReadAt(trailer[:], r.filesEnd); err != nil {
		return err
	}
	length := binary.LittleEndian.Uint64(trailer[:])
	if length > uint64(r.filesEnd-r.start) {
		return damaged(r.file)
	}
	r.end = r.filesEnd - int64(length)
	r.heldFiles = int64(binary.LittleEndian.Uint64(trailer[8:]))
	return nil
}

// entryAt reads the entry of one file, and gives the place of the next.
func (r *reader) entryAt(at int64) (file filestore.Incoming, intact bool, next int64, err error) {
	var head [entryHead]byte
	room := r.filesEnd - at - entryHead - 1
	if room < 0 {
		return file, false, 0, damaged(r.file)
	}
	if _, err := r.file.ReadAt(head[:], at); err != nil {
		return file, false, 0, err
	}
	size := binary.LittleEndian.Uint64(head[sha256.Size:])
	if size > uint64(room) {
		return file, false, 0, damaged(r.file)
	}
	file.Hash = wire.Hash(head[:sha256.Size])
	file.Size = int64(size)
	file.Content = io.NewSectionReader(r.file, at+entryHead, file.Size)
	var verdict [1]byte
	_, err = r.file.ReadAt(verdict[:], at+entryHead+file.Size)
	return file, verdict[0] == entryIntact, at + entryHead + file.Size + 1, err
}

// CountFiles says how many staged files the workflows in a backup need, and how many of those it holds.
func CountFiles(path string) (needed, held int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = file.Close() }()
	r, err := newReader(file)
	if err != nil {
		return 0, 0, err
	}
	return r.header.GetNeededFiles(), r.heldFiles, nil
}
