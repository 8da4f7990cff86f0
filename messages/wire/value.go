package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster/muster/messages"
)

// ValueKind is how an input, result or checkpoint is encoded. An encoded value is JSON text as it
// stands, or starts with a byte that JSON never starts with: its kind, or the mark of compression.
type ValueKind byte

// The kinds of value.
const (
	ValueJSON  ValueKind = 0
	ValueProto ValueKind = 1
	// ValueList is encoded values, each after its length as a varint.
	ValueList  ValueKind = 2
	ValueBytes ValueKind = 3

	compressedMark = 4
	compressFrom   = 1 << 10
)

// With whole buffers and no streams, neither codec starts a goroutine or has state to share.
var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(messages.MaxValue+1))
	})
)

// PackValue encodes a value, compressing a large one. It refuses one that is over [messages.MaxValue], or over
// limit once compressed.
func PackValue(kind ValueKind, data []byte, limit int) ([]byte, error) {
	if len(data) > messages.MaxValue {
		return nil, fmt.Errorf("%d bytes is over the limit of %d MiB for one value", len(data), messages.MaxValue>>20)
	}
	if kind != ValueJSON {
		data = append([]byte{byte(kind)}, data...)
	}
	if len(data) >= compressFrom {
		encoder, err := compressor()
		if err != nil {
			return nil, err
		}
		if packed := encoder.EncodeAll(data, []byte{compressedMark}); len(packed) < len(data) {
			data = packed
		}
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%d bytes once compressed is over the limit of %d MiB for one value", len(data), limit>>20)
	}
	return data, nil
}

// UnpackValue undoes [PackValue].
func UnpackValue(value []byte) (ValueKind, []byte, error) {
	if len(value) > 0 && value[0] == compressedMark {
		decoder, err := decompressor()
		if err == nil {
			value, err = decoder.DecodeAll(value[1:], nil)
		}
		if err != nil {
			return 0, nil, fmt.Errorf("the value is damaged, or over the limit of %d MiB: %w", messages.MaxValue>>20, err)
		}
	}
	if len(value) > 0 && value[0] >= byte(ValueProto) && value[0] <= byte(ValueBytes) {
		return ValueKind(value[0]), value[1:], nil
	}
	return ValueJSON, value, nil
}

// SplitValue gives the encoded elements of an encoded list or JSON array, of which there may be [messages.MaxJobs].
func SplitValue(value []byte) ([][]byte, error) {
	kind, data, err := UnpackValue(value)
	switch {
	case err != nil:
		return nil, err
	case kind == ValueList:
		return splitList(data)
	case kind == ValueJSON:
		return splitArray(data)
	}
	return nil, errors.New("the value is not a list")
}

// An element takes many times its bytes in memory, so a list is counted before it is split.
var errLongList = fmt.Errorf("the list is over the limit of %d elements", messages.MaxJobs)

func splitList(data []byte) ([][]byte, error) {
	count := 0
	for rest := data; len(rest) > 0; count++ {
		_, size := protowire.ConsumeBytes(rest)
		if size < 0 {
			return nil, protowire.ParseError(size)
		} else if count == messages.MaxJobs {
			return nil, errLongList
		}
		rest = rest[size:]
	}
	elements := make([][]byte, count)
	for i := range elements {
		element, size := protowire.ConsumeBytes(data)
		elements[i], data = element, data[size:]
	}
	return elements, nil
}

// skipped is a JSON value that takes no memory.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func splitArray(data []byte) ([][]byte, error) {
	var counted []skipped
	if bytes.Count(data, []byte(",")) >= messages.MaxJobs && json.Unmarshal(data, &counted) == nil && len(counted) > messages.MaxJobs {
		return nil, errLongList
	}
	raw := make([]json.RawMessage, 0, len(counted))
	if err := json.Unmarshal(data, &raw); err != nil {
		return nil, fmt.Errorf("the value is not a list: %w", err)
	}
	elements := make([][]byte, len(raw))
	for i, element := range raw {
		elements[i] = element
	}
	return elements, nil
}

// AppendAnswer adds a resident program's answer to those of other jobs. One that is not empty ends in a newline there, so that
// answers do not run together.
func AppendAnswer(all, answer []byte) []byte {
	all = append(all, answer...)
	if len(answer) > 0 && answer[len(answer)-1] != '\n' {
		all = append(all, '\n')
	}
	return all
}

// Lines yields what a command printed as items: a byte order mark, line ends and blank lines do not count.
func Lines(output []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(bytes.TrimPrefix(output, []byte("\uFEFF"))) {
			line = bytes.TrimRight(line, "\r\n")
			if len(bytes.TrimSpace(line)) > 0 && !yield(line) {
				return
			}
		}
	}
}
