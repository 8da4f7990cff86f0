package logs

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// MaxPiece is the most bytes in a [Piece].
const MaxPiece = 256 << 10

const (
	headerSize = 25
	flagStderr = 1
	flagCut    = 2
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Piece is a run of an attempt's output on one stream.
type Piece struct {
	// Offset counts the attempt's bytes over both streams.
	Offset int64
	Stderr bool
	Data   []byte
	// Cut marks the last piece of a log that passed its limit. Its data is a line that says so, and
	// the output from Offset on was dropped on purpose.
	Cut bool
}

func appendRecord(b []byte, attempt uint64, p Piece) []byte {
	var flags byte
	if p.Stderr {
		flags |= flagStderr
	}
	if p.Cut {
		flags |= flagCut
	}
	start := len(b)
	b = order.AppendUint32(b, 0)
	b = order.AppendUint32(b, uint32(len(p.Data)))
	b = order.AppendUint64(b, attempt)
	b = order.AppendUint64(b, uint64(p.Offset))
	b = append(append(b, flags), p.Data...)
	order.PutUint32(b[start:], crc32.Checksum(b[start+4:], castagnoli))
	return b
}

// dataLength reads a header that has not been checked yet.
func dataLength(header []byte) uint32 { return order.Uint32(header[4:]) }

// parseRecord takes exactly one record, and gives a piece that shares its bytes.
func parseRecord(b []byte) (attempt uint64, p Piece, ok bool) {
	p = Piece{
		Offset: int64(order.Uint64(b[16:])),
		Stderr: b[24]&flagStderr != 0,
		Cut:    b[24]&flagCut != 0,
		Data:   b[headerSize:],
	}
	return order.Uint64(b[8:]), p, order.Uint32(b) == crc32.Checksum(b[4:], castagnoli)
}

// cutEnd sorts the marker of a cut after all output, where every search of the attempt finds it.
const cutEnd = math.MaxInt64

// extent says where a piece is stored. An attempt's extents never overlap.
type extent struct {
	attempt     uint64
	offset, end int64
	position    int64
	length      uint32
}

func extentOf(attempt uint64, p Piece, position int64) extent {
	e := extent{attempt, p.Offset, p.Offset + int64(len(p.Data)), position, uint32(len(p.Data))}
	if p.Cut {
		e.end = cutEnd
	}
	return e
}

func (e extent) isCut() bool { return e.end == cutEnd }

func (e extent) before(other extent) bool {
	return e.attempt < other.attempt || e.attempt == other.attempt && e.end < other.end
}
