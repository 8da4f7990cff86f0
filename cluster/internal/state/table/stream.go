package table

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
)

const (
	streamMagic = "muster state 1\n"
	// MaxValue is the most bytes in a value. It keeps a damaged length from exhausting memory.
	MaxValue = 128 << 20
	// residue is the CRC-32C of any bytes that end with their own CRC-32C.
	residue = 0x48674bc7
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errBadStream = errors.New("the snapshot is cut short, damaged or not Muster's")
)

// Checksum checks a stream that is written to it, without decoding it.
type Checksum struct{ hash.Hash32 }

// NewChecksum gives a Checksum for one stream.
func NewChecksum() Checksum { return Checksum{crc32.New(castagnoli)} }

// Check fails unless exactly one whole stream was written.
func (c Checksum) Check() error {
	if c.Sum32() != residue {
		return errBadStream
	}
	return nil
}

// Position is the last raft entry that a stream reflects.
type Position struct{ Index, Term uint64 }

// WriteStream writes every pair of the view to w.
func (v *View) WriteStream(w io.Writer, at Position) (err error) {
	sum := NewChecksum()
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), 256<<10)
	// The writer keeps its first error, so only the last write of a pair is checked.
	numbers := func(a, b uint64) {
		_, _ = out.Write(binary.AppendUvarint(binary.AppendUvarint(out.AvailableBuffer(), a), b))
	}
	_, _ = out.WriteString(streamMagic)
	numbers(at.Index, at.Term)
	pages := pageReleaser{data: v.data}
	v.scan(nil, nil, func(key, value []byte) bool {
		pages.passed(key, value)
		numbers(uint64(len(key)), uint64(len(value)))
		_, _ = out.Write(key)
		_, err = out.Write(value)
		return err == nil
	})
	numbers(0, 0)
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = w.Write(binary.LittleEndian.AppendUint32(nil, sum.Sum32()))
	return err
}

// Stream reads what [View.WriteStream] wrote.
type Stream struct {
	Position
	in  *bufio.Reader
	sum Checksum
}

// NewStream reads the head of a stream.
func NewStream(r io.Reader) (*Stream, error) {
	s := &Stream{sum: NewChecksum()}
	s.in = bufio.NewReaderSize(io.TeeReader(r, s.sum), 256<<10)
	magic := make([]byte, len(streamMagic))
	if _, err := io.ReadFull(s.in, magic); err != nil || string(magic) != streamMagic {
		return nil, errBadStream
	}
	var err error
	s.Index, s.Term, err = s.numbers()
	return s, err
}

func (s *Stream) numbers() (a, b uint64, err error) {
	if a, err = binary.ReadUvarint(s.in); err == nil {
		b, err = binary.ReadUvarint(s.in)
	}
	if err != nil {
		return 0, 0, errBadStream
	}
	return a, b, nil
}

// Next gives the next pair, which the caller may keep. The pairs can be trusted only once it has
// given [io.EOF].
func (s *Stream) Next() (key, value []byte, err error) {
	keyLength, valueLength, err := s.numbers()
	if err != nil || keyLength > MaxKey || valueLength > MaxValue {
		return nil, nil, errBadStream
	}
	if keyLength == 0 {
		if n, err := s.in.Discard(crc32.Size + 1); n != crc32.Size || err != io.EOF || s.sum.Check() != nil {
			return nil, nil, errBadStream
		}
		return nil, nil, io.EOF
	}
	pair := make([]byte, keyLength+valueLength)
	if _, err := io.ReadFull(s.in, pair); err != nil {
		return nil, nil, errBadStream
	}
	return pair[:keyLength:keyLength], pair[keyLength:], nil
}
