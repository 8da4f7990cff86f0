package raftlog

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/disk"
)

const (
	headerSize = 40
	alignment  = 8
	// Small appends land on zeros that were written ahead. Their sync then changes no metadata, and
	// does not wait for the file system's journal.
	zerosAhead  = 128 << 10
	smallAppend = zerosAhead / 8
)

var zeros [zerosAhead]byte

type segment struct {
	number uint64
	drive  disk.Drive
	file   *os.File
	seed   uint32
	// first is the index of the entry at offsets[0].
	first   uint64
	offsets []int64
	// end is where the next record goes, and size is how far the zeros after it reach.
	end, size int64
	// torn is set while something other than zeros may follow end.
	torn bool
}

type header struct {
	sum, length uint32
	kind        raft.LogType
	index, term uint64
	appendStart int64
}

func recordSize(length int) int64 {
	return (headerSize + int64(length) + alignment - 1) &^ (alignment - 1)
}

// next is the index after the segment's last entry.
func (s *segment) next() uint64 { return s.first + uint64(len(s.offsets)) }

func (s *segment) headerSum(b []byte, offset int64) uint32 {
	return crc32.Update(s.seed+uint32(offset), castagnoli, b[4:headerSize])
}

func (s *segment) parse(b []byte, offset int64) (header, bool) {
	h := header{
		sum:         order.Uint32(b[4:]),
		length:      order.Uint32(b[8:]),
		kind:        raft.LogType(b[12]),
		index:       order.Uint64(b[16:]),
		term:        order.Uint64(b[24:]),
		appendStart: int64(order.Uint64(b[32:])),
	}
	return h, h.index != 0 && order.Uint32(b) == s.headerSum(b, offset)
}

// write durably stores entries after end and gives their offsets and the new end. It leaves to the
// caller to publish them.
func (s *segment) write(entries []*raft.Log) (offsets []int64, end int64, err error) {
	if err := s.mend(); err != nil {
		return nil, 0, err
	}
	end = s.end
	for _, e := range entries {
		offsets = append(offsets, end)
		end += recordSize(len(e.Data))
	}
	records := make([]byte, end-s.end)
	for i, e := range entries {
		b := records[offsets[i]-s.end:]
		order.PutUint32(b[4:], crc32.Checksum(e.Data, castagnoli))
		order.PutUint32(b[8:], uint32(len(e.Data)))
		b[12] = byte(e.Type)
		order.PutUint64(b[16:], e.Index)
		order.PutUint64(b[24:], e.Term)
		order.PutUint64(b[32:], uint64(s.end))
		order.PutUint32(b, s.headerSum(b, offsets[i]))
		copy(b[headerSize:], e.Data)
	}
	if _, err = s.drive.WriteAt(s.file, records, s.end); err == nil {
		if end > s.size && len(records) <= smallAppend {
			// The zeros only make later appends faster, so it is not an error if the disk has no
			// room for them.
			n, _ := s.drive.WriteAt(s.file, zeros[:], end)
			s.size = end + int64(n)
		}
		err = s.drive.Sync(s.file)
	}
	if err != nil {
		s.torn = true
		_ = s.mend() // The next write tries again.
	}
	return offsets, end, err
}

// reserve makes sure that this many bytes after end are filled with zeros. If it fails, it keeps
// those that it could write.
func (s *segment) reserve(bytes int64) error {
	for s.size = max(s.size, s.end); s.size < s.end+bytes; {
		n, err := s.drive.WriteAt(s.file, zeros[:min(zerosAhead, s.end+bytes-s.size)], s.size)
		s.size += int64(n)
		if err != nil {
			return err
		}
	}
	return s.drive.Sync(s.file)
}

// mend durably cuts off a torn tail, so that no part of it can be read after later records.
func (s *segment) mend() error {
	if !s.torn {
		return nil
	}
	if err := s.file.Truncate(s.end); err != nil {
		return err
	}
	s.size = s.end
	err := s.drive.Sync(s.file)
	s.torn = err != nil
	return err
}

func (s *segment) read(index uint64, entry *raft.Log) error {
	i := int(index - s.first)
	start, end := s.offsets[i], s.end
	if i+1 < len(s.offsets) {
		end = s.offsets[i+1]
	}
	b := make([]byte, end-start)
	if _, err := s.file.ReadAt(b, start); err != nil {
		return disk.Damaged(s.file.Name(), err)
	}
	h, ok := s.parse(b, start)
	if !ok || crc32.Checksum(b[headerSize:][:h.length], castagnoli) != h.sum {
		return s.badRecord(start)
	}
	*entry = raft.Log{Index: h.index, Term: h.term, Type: h.kind, Data: b[headerSize:][:h.length]}
	return nil
}

func (s *segment) badRecord(offset int64) error {
	return disk.Damaged(s.file.Name(), fmt.Errorf("bad record at byte %d", offset))
}

// scan finds and checks the records, and tells found of each.
func (s *segment) scan(found func(header)) error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	s.size = info.Size()
	r := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.size), int(min(s.size, 256<<10)))
	var head [headerSize]byte
	var body []byte
	for s.end+headerSize <= s.size {
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return err
		}
		h, ok := s.parse(head[:], s.end)
		size := recordSize(int(h.length))
		if !ok || s.end+size > s.size {
			break
		}
		body = slices.Grow(body[:0], int(size))[:size-headerSize]
		if _, err := io.ReadFull(r, body); err != nil {
			return err
		}
		if crc32.Checksum(body[:h.length], castagnoli) != h.sum {
			break
		}
		if len(s.offsets) == 0 {
			s.first = h.index
		} else if h.index != s.next() {
			return s.badRecord(s.end)
		}
		s.offsets = append(s.offsets, s.end)
		s.end += size
		found(h)
	}
	return s.checkTail()
}

// checkTail tells a torn append, which was never acknowledged, from damage to one that was.
func (s *segment) checkTail() error {
	tail := make([]byte, s.size-s.end)
	if _, err := s.file.ReadAt(tail, s.end); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s.torn = slices.ContainsFunc(tail, func(b byte) bool { return b != 0 })
	for at := 0; s.torn && at+headerSize <= len(tail); at += alignment {
		if h, ok := s.parse(tail[at:], s.end+int64(at)); ok && h.appendStart > s.end {
			return s.badRecord(s.end)
		}
	}
	return nil
}
