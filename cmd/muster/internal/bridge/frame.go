package bridge

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/muster/muster/messages"
)

// A frame is three numbers, a header of JSON, the size of each of its values, and the values end to end. The numbers are the
// size of the header, the count of the values and their total size. All are of 32 bits, with the lowest byte first.
const (
	numberSize = 4
	maxHeader  = 16 << 20
	maxValues  = 1 << 20
	maxContent = messages.MaxValue + 2*fullFrame
	// fullFrame is the size from which values go on in another frame.
	fullFrame = 1 << 20
)

// readFrame gives io.EOF only between frames.
func readFrame(in io.Reader) (*request, error) {
	var counts struct{ Header, Values, Content uint32 }
	if err := binary.Read(in, binary.LittleEndian, &counts); err != nil {
		return nil, err
	}
	if counts.Header > maxHeader || counts.Values > maxValues || counts.Content > maxContent {
		return nil, fmt.Errorf("a frame is over the limits of %d MiB for its header, %d values and %d MiB for those; "+
			"this command is only for the Python package", maxHeader>>20, maxValues, maxContent>>20)
	}
	frame := make([]byte, counts.Header+numberSize*counts.Values+counts.Content)
	if _, err := io.ReadFull(in, frame); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	r := &request{}
	if err := json.Unmarshal(frame[:counts.Header], r); err != nil {
		return nil, fmt.Errorf("the header of a frame: %w", err)
	}
	sizes := frame[counts.Header:]
	content := string(sizes[numberSize*counts.Values:])
	r.values = make([]string, counts.Values)
	for i := range r.values {
		size := binary.LittleEndian.Uint32(sizes[numberSize*i:])
		if size > uint32(len(content)) {
			return nil, errors.New("the values of a frame are cut short")
		}
		r.values[i] = content[:size]
		content = content[size:]
	}
	if content != "" {
		return nil, errors.New("a frame has more bytes than its values")
	}
	return r, nil
}

// values is those of a frame that is being made.
type values struct{ sizes, content []byte }

func (v *values) add(value []byte) {
	v.sizes = binary.LittleEndian.AppendUint32(v.sizes, uint32(len(value)))
	v.content = append(v.content, value...)
}

func (v *values) isFull() bool { return len(v.sizes)+len(v.content) >= fullFrame }

// frameWriter writes whole frames for any goroutine. It has no queue, so a slow reader holds up the watches.
type frameWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *frameWriter) write(header event, v values) error {
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	frame := make([]byte, 0, 3*numberSize+len(text)+len(v.sizes)+len(v.content))
	for _, count := range []int{len(text), len(v.sizes) / numberSize, len(v.content)} {
		frame = binary.LittleEndian.AppendUint32(frame, uint32(count))
	}
	frame = append(frame, text...)
	frame = append(frame, v.sizes...)
	frame = append(frame, v.content...)
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.out.Write(frame)
	return err
}
