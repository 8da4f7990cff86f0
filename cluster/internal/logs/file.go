package logs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/state/disk"
)

// These limit how much of a log may be missing from the index file, which bounds both memory and the scan after a
// crash. A log that is being closed saves its index at a sixteenth of these limits.
const (
	maxRecentExtents = 4096
	maxRecentBytes   = 32 << 20
)

// logFile is the output of one workflow. It is for one goroutine at a time.
type logFile struct {
	file  *os.File
	index *index
	size  int64
}

func openLogFile(path, indexPath string, flag int, logger hclog.Logger) (*logFile, error) {
	file, err := os.OpenFile(path, flag, disk.FileMode)
	if err != nil {
		return nil, err
	}
	f := &logFile{file: file, index: newIndex(indexPath, flag == os.O_RDONLY)}
	info, err := file.Stat()
	if err == nil {
		err = f.index.load(info.Size())
	}
	if err == nil {
		err = f.scan(info.Size())
	}
	if err == nil && f.size < info.Size() && !f.index.readOnly {
		logger.Warn("dropping the end of a log, which is torn or damaged", "file", path, "from", f.size, "bytes", info.Size()-f.size)
		err = file.Truncate(f.size)
	}
	if err != nil {
		return nil, errors.Join(err, f.index.close(), file.Close())
	}
	return f, nil
}

// scan indexes the records that the index file lacks, up to the first bad one.
func (f *logFile) scan(fileSize int64) error {
	f.size = f.index.covered
	rest := fileSize - f.size
	in := bufio.NewReaderSize(io.NewSectionReader(f.file, f.size, rest), int(min(rest, 64<<10)))
	var record []byte
	for saving := !f.index.readOnly; f.size+headerSize <= fileSize; {
		header, err := in.Peek(headerSize)
		if err != nil {
			return err
		}
		size := headerSize + int64(dataLength(header))
		if size > headerSize+MaxPiece || f.size+size > fileSize {
			break
		}
		record = slices.Grow(record[:0], int(size))[:size]
		if _, err := io.ReadFull(in, record); err != nil {
			return err
		}
		attempt, piece, ok := parseRecord(record)
		if !ok {
			break
		}
		f.index.recent.Set(extentOf(attempt, piece, f.size))
		f.size += size
		// On a full disk the log can still be read, from an index in memory.
		saving = saving && f.saveIndexPast(maxRecentExtents, maxRecentBytes) == nil
	}
	return nil
}

func (f *logFile) saveIndexPast(extents int, bytes int64) error {
	if f.index.recent.Len() < extents && f.size-f.index.covered < bytes {
		return nil
	}
	if err := disk.SyncData(f.file); err != nil {
		return err
	}
	return f.index.save(f.size)
}

// add stores the parts of p that are new and lie before limit, and cuts the log if p goes past it.
func (f *logFile) add(attempt uint64, p Piece, limit int64) error {
	if err := f.saveIndexPast(maxRecentExtents, maxRecentBytes); err != nil {
		return err
	}
	end := p.Offset + int64(len(p.Data))
	// Everything from p.Offset to next is stored, or past the limit.
	for next := min(p.Offset, limit); ; {
		found, err := f.index.find(attempt, next, 1)
		if err != nil {
			return err
		}
		gapEnd := min(end, limit)
		if len(found) > 0 {
			gapEnd = min(gapEnd, found[0].offset)
		}
		for next < gapEnd {
			data := p.Data[next-p.Offset : min(gapEnd, next+MaxPiece)-p.Offset]
			if err := f.write(attempt, Piece{Offset: next, Stderr: p.Stderr, Data: data}); err != nil {
				return err
			}
			next += int64(len(data))
		}
		switch {
		case next >= end:
			return nil
		case len(found) == 0:
			marker := fmt.Appendf(nil, "\nmuster: the log is cut here, after %d bytes; raise --max-log to keep more\n", next)
			return f.write(attempt, Piece{Offset: next, Stderr: true, Data: marker, Cut: true})
		case found[0].end >= end:
			return nil
		}
		next = found[0].end
	}
}

// write appends a record. After an error it leaves f.size unchanged, so that the next record overwrites the torn one.
func (f *logFile) write(attempt uint64, p Piece) error {
	record := appendRecord(make([]byte, 0, headerSize+len(p.Data)), attempt, p)
	if _, err := f.file.WriteAt(record, f.size); err != nil {
		_ = f.file.Truncate(f.size)
		return err
	}
	f.index.recent.Set(extentOf(attempt, p, f.size))
	f.size += int64(len(record))
	return nil
}

// One call of read gives at most this many pieces, and stops once it has this many bytes.
const (
	readPieces = 64
	readBytes  = 1 << 20
)

// read gives some of the pieces that end after from, whole, and reports whether more may follow.
func (f *logFile) read(attempt uint64, from int64) (pieces []Piece, more bool, err error) {
	found, err := f.index.find(attempt, from, readPieces)
	if err != nil {
		return nil, false, err
	}
	var total uint32
	for _, e := range found {
		if total >= readBytes {
			return pieces, true, nil
		}
		piece, err := f.fetch(e)
		if err != nil {
			return nil, false, err
		}
		pieces = append(pieces, piece)
		total += e.length
	}
	return pieces, len(found) == readPieces && !found[len(found)-1].isCut(), nil
}

// fetch reads the piece at an extent. A bad record does not cause the index to be rebuilt, because a new index would
// stop at that record and lose all that follow.
func (f *logFile) fetch(e extent) (Piece, error) {
	record := make([]byte, headerSize+e.length)
	if _, err := f.file.ReadAt(record, e.position); err != nil {
		return Piece{}, fmt.Errorf("read %s: %w", f.file.Name(), err)
	}
	attempt, piece, ok := parseRecord(record)
	if !ok || extentOf(attempt, piece, e.position) != e {
		return Piece{}, fmt.Errorf("%s is damaged at byte %d", f.file.Name(), e.position)
	}
	return piece, nil
}

// close closes the log. If keep is set, it first saves the index so that the next open has little to scan. keep is
// false for a log that is about to be deleted.
func (f *logFile) close(keep bool) error {
	if keep && !f.index.readOnly {
		_ = f.saveIndexPast(maxRecentExtents/16, maxRecentBytes/16) // The scan makes up for a failure.
	}
	return errors.Join(f.index.close(), f.file.Close())
}
